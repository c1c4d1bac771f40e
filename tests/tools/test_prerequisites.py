"""What `make run` says on a machine that cannot build."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import ROOT

BROKEN = {
    "python3-venv": "import sys; sys.modules['ensurepip'] = None",
    "python3-dev": "import sysconfig; sysconfig.get_path = lambda name: '/nowhere'",
}


def check(python=sys.executable, compiler="cc"):
    script = ROOT / "tools/check_prerequisites.sh"
    environment = os.environ | {"PYTHONPATH": str(Path.cwd())}
    return subprocess.run([script, python, compiler], capture_output=True, text=True, env=environment)


def test_a_whole_machine_passes_and_a_missing_program_is_named():
    assert (check().returncode, check().stderr) == (0, "")
    assert "build-essential" in check(compiler="no-such-cc").stderr
    assert "older than 3.11" in check(python="no-such-python").stderr


@pytest.mark.parametrize("package", BROKEN)
def test_a_missing_part_of_python_is_named(package):
    Path("sitecustomize.py").write_text(BROKEN[package])
    done = check()
    assert done.returncode == 2 and done.stderr.count("Install") == 1 and package in done.stderr
