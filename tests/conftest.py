import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent
MODULES = {"hil": "hil", "fcs": "fcs", "plant-server": "plant_server"}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")]))


def command_line(program, *arguments):
    return [sys.executable, "-m", MODULES[program], *map(str, arguments)]


@pytest.fixture
def command():
    """Runs one of the three commands to its end: command("hil", "trim", "--json")."""

    def run(*arguments, **options):
        return subprocess.run(command_line(*arguments), capture_output=True, text=True, timeout=90, **options)

    return run


@pytest.fixture
def start():
    """Starts one of the three commands, and kills it after the test if it still runs."""
    with ExitStack() as stack:

        def popen(*arguments, **options):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen(command_line(*arguments), **pipes | options))
            stack.callback(process.kill)
            return process

        yield popen
