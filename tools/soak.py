"""Checks that no process of `hil run` grows over a long real-time flight and a long lockstep one.

    python tools/soak.py [--realtime S] [--lockstep S] [--allowed-kb KB]

Exit status: 0 if memory is flat, 1 if it grew or a flight did not finish.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from statistics import median

SAMPLE_EVERY_S = 0.25
FEWEST_SAMPLES = 16
# Memory is judged here, not timing: a stall of the host must not end the flight.
SETTINGS = ("link.hold_s=10", "link.answer_timeout_s=60", "limits.miss_and_slip_fraction=inf")


def resident_kb(bench: int) -> dict[str, int]:
    """Return the resident memory of the bench and its children, keyed by the module that each runs."""
    sizes = {}
    children = (
        pid for listed in Path(f"/proc/{bench}/task").glob("*/children") for pid in listed.read_text().split()
    )
    for pid in (bench, *children):
        words = Path(f"/proc/{pid}/cmdline").read_text().split("\0")
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        if "-m" in words:  # a process that has ended has no command line
            sizes[words[words.index("-m") + 1]] = pages * os.sysconf("SC_PAGE_SIZE") // 1024
    return sizes


def fly(mode: str, duration_s: float) -> tuple[bool, dict[str, list[int]]]:
    """Whether the flight was flown and recorded to its end, and the sizes sampled on the way."""
    samples = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="soak-") as folder:
        options = [f"--mode={mode}", f"--duration={duration_s}", f"--out={folder}"]
        command = [sys.executable, "-m", "hil", "run", *options, *(f"--set={text}" for text in SETTINGS)]
        ticks = Path(folder, "ticks.bin")
        with subprocess.Popen(command) as bench:
            while bench.poll() is None:
                with suppress(FileNotFoundError, ProcessLookupError):  # while starting or ending
                    if ticks.stat().st_size:
                        for name, size in resident_kb(bench.pid).items():
                            samples[name].append(size)
                time.sleep(SAMPLE_EVERY_S)
        finished = bench.returncode == 0 and json.loads(Path(folder, "summary.json").read_text())["complete"]
    return finished, samples


def is_flat(name: str, sizes: list[int], allowed_kb: float) -> bool:
    """Compares the second quarter of the flight with the last; the first is for warming up."""
    if len(sizes) < FEWEST_SAMPLES:
        print(f"{name}: only {len(sizes)} samples; fly for longer")
        return False
    quarter = len(sizes) // 4
    early, late = median(sizes[quarter : 2 * quarter]), median(sizes[-quarter:])
    flat = late - early <= allowed_kb
    print(
        f"{name}: {early:,.0f} kB, then {late:,.0f} kB, peak {max(sizes):,} kB: {'flat' if flat else 'GREW'}"
    )
    return flat


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--realtime",
        type=float,
        default=600,
        metavar="S",
        help="duration of the real-time flight (default 600); 0 skips it",
    )
    parser.add_argument(
        "--lockstep",
        type=float,
        default=3000,
        metavar="S",
        help="duration of the lockstep flight (default 3000); 0 skips it",
    )
    parser.add_argument(
        "--allowed-kb", type=float, default=1024, metavar="KB", help="memory growth allowed (default 1024)"
    )
    arguments = parser.parse_args()
    checks = []
    for mode in ("realtime", "lockstep"):
        if duration_s := getattr(arguments, mode):
            finished, samples = fly(mode, duration_s)
            if not finished:
                print(f"{mode}: the flight failed, or its record is incomplete")
            checks.append(finished)
            for name in ("hil", "plant_server", "fcs"):
                checks.append(is_flat(f"{mode} {name}", samples[name], arguments.allowed_kb))
    return 0 if checks and all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
