"""What is particular to a Python law: classes, imports, settings and signals."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hil
from tests.support.fake_time import Script
from tests.support.inprocess import NOISE
from tests.support.peers import HELLO

LAW = """
from . import gains
class Law:
    def __init__(self, session, limit=1, table=()):
        self.trim, self.limit, self.table = session.actuators, limit, table
    def step(self, measurement, reference):
        holes = self.table.count(None)
        self.telemetry = {"gain": gains.GAIN, "unlimited": self.limit is None, "holes": holes}
        return self.trim
"""
NOTEBOOK = """
import hil
GAIN = {gain}
def damping(rate): return GAIN * rate
class Law:
    def __init__(self, session): self.trim = session.actuators
    def step(self, measurement, reference): return self.trim[0], self.trim[1] + damping(measurement.state[4])
flown = hil.run_campaign(runs={runs}, duration_s=0.2, law=Law, out="mc", workers=1)
alone = hil.run(flown.scenario(0), mode="inprocess", law=Law)
assert alone.summary["trajectory_sha256"] == flown["trajectory_sha256"][0]
"""


@pytest.fixture
def package():
    Path("mine").mkdir()
    Path("mine/__init__.py").touch()
    Path("mine/law.py").write_text(LAW)
    Path("mine/gains.py").write_text("GAIN = 1")
    return "mine.law:Law"


def fly(law, mode="inprocess", **options):
    return hil.run(mode=mode, duration_s=0.02, law=law, **options)


def test_a_class_that_is_not_as_in_its_file_is_refused(package):
    fly(package)
    patched = sys.modules["mine.law"].Law
    patched.step = lambda *_: (0, 0)
    with pytest.raises(hil.InputError, match="differs from its file"):
        fly(patched)


def test_an_edit_to_any_of_its_modules_is_flown_and_changes_its_hash(package, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    first, stamp = fly(package, out="run"), Path("mine/gains.py").stat()
    stale = sys.modules["mine.law"].Law
    Path("mine/gains.py").write_text("GAIN = 2")
    os.utime("mine/gains.py", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))  # as within one second
    second, by_class = fly(package), fly(stale)
    assert [run["law_gain"][0] for run in (first, second, by_class)] == [1, 2, 2]
    assert first.summary["law_sha256"] != second.summary["law_sha256"] == by_class.summary["law_sha256"]
    assert hil.replay("run").difference.signal == "law_sha256"


@pytest.mark.parametrize("mode", ["inprocess", "lockstep"])
def test_a_setting_of_none_reaches_the_law_and_the_record(package, mode):
    run = fly(
        package, mode, out="run", overrides={"controller.limit": None, "controller.table": (None, 1, None)}
    )
    assert (run["law_unlimited"][0], run["law_holes"][0]) == (1, 2)
    replay = hil.replay("run")
    assert replay.matches and replay.law_rerun


def test_a_class_from_a_notebook_flies_a_campaign_and_is_known_by_its_code():
    def cell(**values):
        return subprocess.run(
            [sys.executable, "-c", NOTEBOOK.format(**values)], capture_output=True, text=True
        )

    assert [cell(gain=0.5, runs=runs).stderr for runs in (1, 2)] == ["", ""]
    assert "__main__:Law has changed since these cases were flown" in cell(gain=0.6, runs=2).stderr


def counting(count, late=()):
    class Law:
        def __init__(self, session):
            self.trim = session.actuators

        def step(self, measurement, reference):
            names = [*(f"s{n}" for n in range(count)), *(late if measurement.tick > 4 else ())]
            self.telemetry = {name: n + measurement.tick for n, name in enumerate(names)}
            return self.trim

    return Law


@pytest.mark.parametrize("faults", [[], [NOISE]])
def test_up_to_64_signals_are_recorded_and_a_law_without_any_has_no_columns(faults):
    many, none = (
        fly(counting(n), out=str(n), overrides={"faults": faults, "record.every": 2}) for n in (64, 0)
    )
    assert np.array_equal(
        many.matrix(tuple(f"law_s{n}" for n in range(64))), np.add.outer(many["tick"], range(64))
    )
    assert many.rows.itemsize - 64 * 8 == none.rows.itemsize == (368 if faults else 280)
    assert hil.replay("64", law=counting(64)).law_rerun


def test_no_signal_is_dropped_in_silence():
    with pytest.raises(hil.InputError, match="65 signals, and the limit is 64"):
        fly(counting(65))
    assert "'later' has no column" in fly(counting(1, ["later"])).summary["reasons"][0]
    with pytest.raises(hil.InputError, match="another process cannot import"):
        fly(counting(1), "lockstep")

    class Long(counting(0)):
        def step(self, measurement, reference):
            self.telemetry = [0] * 14
            return self.trim

    assert "holds up to 13 estimates" in fly(Long).summary["reasons"][0]


def test_a_stand_alone_controller_names_its_signals_in_hello():
    class External(Script):
        def hello(self):
            self.peer.send(HELLO | {"signals": ["count", "half"]})

        def on_frame(self, frame):
            self.peer.send([2, frame["session"], self.tick, -1, self.session.actuators, 0, [self.tick, 0.5]])

    run = External().fly({"duration_s": 0.02, "requirements": [{"signal": "law_count", "max": 18}]})
    assert (run["law_count"].tolist(), set(run["law_half"])) == (list(range(20)), {0.5})
    assert run.summary["requirements"][0]["margin"] == -1
    assert hil.replay("fake").matches


def test_a_law_of_the_same_name_in_an_earlier_working_directory_is_not_flown(package, monkeypatch):
    fly(package)
    shutil.copytree("mine", "other/mine")
    monkeypatch.chdir("other")
    Path("mine/gains.py").write_text("GAIN = 3")
    assert fly(package)["law_gain"][0] == 3
