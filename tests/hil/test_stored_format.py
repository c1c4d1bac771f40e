"""A run folder written in format 1 stays readable. Never regenerate it."""

import hashlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hil
from tests.conftest import ROOT

FOLDER = ROOT / "tests/data/format-1"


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
    assert list(table.dtype.names) == run.columns
    assert_array_equal(table["measured_velocity_ft_s"], run["measured_velocity_ft_s"])
