"""Folders written in format 1 stay readable. Never regenerate them."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet

import hil
from hil.bench import results
from hil.reports.folders import report
from tests.conftest import ROOT

FOLDER = ROOT / "tests/data/format-1"
RELEASED = ROOT / "tests/data/release-0.1.0"


def test_it_opens_whole():
    run = hil.open_run(FOLDER)
    assert (run.passed, run.summary["complete"], run.summary["version"]) == (True, True, 1)
    assert_array_equal(run["time_s"], np.arange(30) / 1000)
    assert hashlib.sha256(run.states.tobytes()).hexdigest() == run.summary["trajectory_sha256"]
    assert np.std(run["measured_altitude_ft"] - run["altitude_ft"]) == pytest.approx(1, abs=0.3)
    assert [event["law"] for event in run.events] == ["dnn"]


def test_its_scenario_and_vehicle_load():
    plan = hil.open_run(FOLDER).record.plan()
    assert (plan.scenario.ticks, plan.vehicle.name) == (30, "fahv")
    assert_array_equal(plan.trim.state, hil.open_run(FOLDER).states[0])


def test_it_exports():
    run = hil.open_run(FOLDER)
    run.export("old.csv")
    table = np.genfromtxt("old.csv", delimiter=",", names=True)
    assert list(table.dtype.names) == [*run.columns, "fuel"]
    assert_array_equal(table["measured_velocity_ft_s"], run["measured_velocity_ft_s"])


def test_it_replays_within_the_tolerance_for_another_build():
    replay = hil.replay(FOLDER)
    assert (replay.difference, replay.ticks, replay.tolerance, replay.law_rerun) == (None, 30, 1e-8, True)


def test_a_released_run_replays_by_the_fault_windows_and_draws_of_its_format():
    """It also has faults and a command that could not act, which a new scenario is refused for."""
    run, replay = hil.open_run(RELEASED / "run"), hil.replay(RELEASED / "run")
    assert run.summary == json.loads((RELEASED / "run/summary.json").read_text())
    assert (replay.difference, replay.ticks, replay.notes) == (None, 40, [])
    assert "rejected" not in run.columns
    assert "sensor_dropout" in run.report("old.html").read_text()


def test_a_released_runs_scenario_may_hold_a_command_that_was_cut_off():
    again = hil.run(RELEASED / "run/scenario.toml", mode="inprocess", overrides={"faults": []})
    assert again.summary["commands_cut_off"] == [{"at_s": 10, "velocity_ft_s": 7900}]


def test_a_released_campaign_opens_whole_and_is_not_mixed_with_a_stricter_verdict():
    folder = shutil.copytree(RELEASED / "campaign", "old")
    old = hil.open_campaign(folder)
    assert old.outcomes == parquet.read_table("old/results.parquet").to_pylist()
    assert old.summary.items() >= json.loads(Path("old/summary.json").read_text()).items()
    assert len(old.to_pandas()) == 3 and report([Path(folder)], None).exists()
    alone = hil.run(old.scenario(1), mode="inprocess", overrides={"faults": []})
    assert alone.summary["ticks"] == 2000
    with pytest.raises(hil.InputError, match="an earlier release"):
        hil.run_campaign("old/scenario.toml", runs=4, out=folder)


def test_a_released_benchmark_opens():
    assert results.load(RELEASED / "bench.json").cases[0].ticks == 5
