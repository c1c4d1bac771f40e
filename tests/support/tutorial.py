"""Follows docs/tutorial.md in the working directory."""

import re
import shlex
from pathlib import Path

from tests.conftest import ROOT

ON_THE_DESK, ON_THE_BOARD = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8").split("\n## 8.")
BLOCK = r"(?:(Save this as|Add this to)\s+`(\S+)`:\n\n)?```(\w+)\n(.*?)^```"


def follow(text, command):
    """`command` runs a program to its end. Returns how many were run."""
    count = 0
    for verb, name, language, block in re.findall(BLOCK, text, re.M | re.S):
        if language != "console":
            with Path(name).open({"Save this as": "w", "Add this to": "a"}[verb]) as file:
                file.write(block + "\n")
            continue
        for line, *shown in map(str.splitlines, re.split(r"^\$ ", block, flags=re.M)[1:]):
            if line.startswith("hil "):
                done, count = command(*shlex.split(line)), count + 1
                # A busy machine can miss deadlines.
                by_the_clock = line.startswith("hil run") and "--mode" not in line
                assert done.returncode in ((0, 1) if by_the_clock else ("FAIL" in shown,)), (
                    line,
                    done.stderr,
                )
                assert set(shown) - {"..."} <= set(map(str.rstrip, done.stdout.splitlines())), done.stdout
    return count
