"""Each form of the package installs in a fresh environment, outside the checkout, and flies."""

import json
import subprocess
import sys
import venv

import pytest

from tests.conftest import ROOT

pytestmark = pytest.mark.slow


def call(*arguments):
    done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, timeout=1200)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("form", ["wheel", "sdist", "git"])
def test_installs_and_flies(form, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    package = f"git+{ROOT.as_uri()}"
    if form != "git":
        call("git", "clone", ROOT, "source")
        call(sys.executable, "-m", "build", f"--{form}", "--outdir", "dist", "source")
        (package,) = (tmp_path / "dist").iterdir()
    venv.create("env", with_pip=True)
    call("env/bin/pip", "install", "--no-compile", package)

    call("env/bin/hil", "init", "scenario.toml")
    call("env/bin/hil", "run", "scenario.toml", "--mode", "lockstep", "--duration", 1, "--out", "run")
    call("env/bin/hil", "export", "run", "run.parquet")
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert (summary["verdict"], summary["ticks"]) == ("pass", 1000)
