"""The integrated plant against SciPy."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support.equations import integrate, refly, second_order
from tests.support.inprocess import fly, scripted


@pytest.mark.parametrize("rate_hz", [100, 1000, 5000])
def test_agrees_with_solve_ivp(rate_hz):
    run = fly(controller=scripted((0.05, 0.2, 0.01), (0.2, -0.1, -0.01)), duration_s=0.5, rate_hz=rate_hz)
    states, actuators = refly(run)
    assert (np.abs(run.states - states).max(axis=0) < 2e-5 * np.ptp(states, axis=0)).all()
    assert_allclose(run.actuators, actuators, atol=1e-8)


def test_agrees_with_solve_ivp_at_the_rate_limit():
    run = fly(controller=scripted((0.02, 0, -0.15), (0.15, 0, 0.1)), duration_s=0.35)
    states, actuators = refly(run)
    assert np.degrees(np.abs(np.diff(run["elevator_rad"])).max()) * 1000 == pytest.approx(100)
    assert (np.abs(run.states - states).max(axis=0) < 2e-3 * np.ptp(states, axis=0)).all()
    assert_allclose(run.actuators, actuators, atol=1e-4)


def test_actuators_stop_at_their_limits():
    run = fly(controller=scripted((0, -9, 9)), duration_s=0.25)
    assert (run["phi"].min(), run["elevator_rad"].max()) == (0.05, np.radians(20))


@pytest.mark.parametrize("delay_ticks", [1, 5])
def test_a_command_acts_after_the_delay(delay_ticks):
    run = fly(controller=scripted((0.01, 0.1, 0)), duration_s=0.03, delay_ticks=delay_ticks)
    assert np.flatnonzero(run["phi_cmd"] != run["phi"][0])[0] == 10 + delay_ticks
    assert np.flatnonzero(run["phi"] != run["phi"][0])[0] == 11 + delay_ticks


def test_each_command_goes_through_the_reference_filter():
    commands = [
        {"at_s": 2, "velocity_ft_s": 7900},
        {"at_s": 10, "altitude_ft": 84800},
        {"at_s": 25.5, "velocity_ft_s": 7800, "altitude_ft": 85100},
    ]
    run = fly(
        commands=commands, reference={"frequency_rad_s": 0.06, "damping": 0.8}, duration_s=40, rate_hz=100
    )
    t = run["time_s"]
    for name, targets in (
        ("velocity_ref_ft_s", np.select([t < 2, t < 25.5], [7820, 7900], 7800)),
        ("altitude_ref_ft", np.select([t < 10, t < 25.5], [85000, 84800], 85100)),
    ):
        path = integrate(lambda _, z, to: second_order(*z, to[0], 0.06, 0.8), [targets[0], 0], t, targets)
        assert_allclose(run[name], path[:, 0], rtol=1e-9)


def test_leaving_the_envelope_names_the_state_and_time():
    run = fly(controller=scripted((0, 0, -0.05)), duration_s=5)
    pattern = r"left the envelope at (.*) s: alpha_deg = (.*) is outside \[-10, 10\]"
    time_s, alpha_deg = map(float, re.fullmatch(pattern, run.summary["reasons"][0]).groups())
    assert not run.passed
    assert time_s == pytest.approx(run["time_s"][-1] + 0.001)
    assert np.degrees(run["alpha_rad"][-1]) <= 10 < alpha_deg < 10.1
