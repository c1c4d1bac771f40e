"""A user's Python law, flown in process."""

import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support.inprocess import fly

SOURCE = """
from math import inf, nan
import numpy as np

class Law:
    def __init__(self, session, answer, start="0"):
        self.trim, self.answer = session.actuators, answer
        eval(start)

    def step(self, measurement, reference):
        self.telemetry = (*measurement.state[:2], measurement.time_s, reference.altitude_ft)
        return self.trim if measurement.tick < 5 else eval(self.answer)
"""


@pytest.fixture
def fly_law(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    Path("own_law.py").write_text(SOURCE)
    yield lambda *faults, **settings: fly(
        *faults, controller={"law": "own_law:Law"} | settings, duration_s=0.02
    )
    del sys.modules["own_law"]


def test_it_sees_the_last_valid_measurements_and_the_reference(fly_law):
    run = fly_law({"kind": "sensor_nonfinite", "signal": "gamma_rad", "start_s": 0.01}, answer="0.3, 0.1")
    gamma = run["gamma_rad"][np.minimum(run["tick"], 9)]
    expected = [run["velocity_ft_s"], gamma, run["time_s"], run["altitude_ref_ft"]]
    np.testing.assert_allclose(run.estimates[:, :4].T, expected, rtol=1e-15)


@pytest.mark.parametrize(
    ("answer", "command"),
    [("np.array([0.3, 0.1])", (0.3, 0.1)), ("[99, -99]", (1.5, np.radians(-20))), ("nan, inf", None)],
)
def test_its_commands_are_limited_or_held(fly_law, answer, command):
    run = fly_law(answer=answer)
    assert_array_equal(run.matrix(("phi_cmd", "elevator_cmd_rad"))[-1], command or run.actuators[0])


@pytest.mark.parametrize(
    ("settings", "tick", "cause"),
    [
        ({"answer": "1 / 0"}, 5, "ZeroDivisionError"),
        ({"answer": "__import__('sys').exit(0)"}, 5, "SystemExit"),
        ({"answer": "None"}, 5, "step must return (phi, elevator_rad), not None"),
        ({"answer": "1, 2, 3"}, 5, "not (1, 2, 3)"),
        ({"answer": "'a', 'b'"}, 5, "not ('a', 'b')"),
        ({"answer": "0, 0", "start": "{}['gain']"}, 0, "KeyError"),
    ],
)
def test_its_failure_ends_the_flight_with_the_cause(fly_law, settings, tick, cause):
    run = fly_law(**settings)
    assert (run.passed, len(run.rows)) == (False, tick)
    assert f"the law failed at tick {tick}" in run.summary["reasons"][0]
    assert cause in run.summary["reasons"][0]
    assert "Traceback" in run.events[-1]["text"]
