"""`lqr` and `backstepping` against independent statements of them."""

import control
import numpy as np
import pytest
from numpy.testing import assert_allclose

import hil
from hil.flying.prepare import prepare
from plant_server.vehicle.trim import linearize
from tests.support.baseline_laws import Backstepping, Lqr
from tests.support.cockpit import ACTUATORS, HIGH, LEVEL, LOW, STATE, frame, make_pilot
from tests.support.flights import MANY_FAULTS
from tests.support.peers import LENIENT

STATEMENTS = {"lqr": Lqr, "backstepping": Backstepping}
SIGMA = np.array([0.5, 1e-4, 1, 3e-4, 5e-4, *[0.01] * 6])


@pytest.mark.parametrize("rate_hz", [100, 1000])
@pytest.mark.parametrize("law", STATEMENTS)
def test_matches_the_equations(law, rate_hz):
    settings = prepare(None, {}, law).controller.table()
    pilot, statement = (
        make_pilot(settings, rate_hz),
        STATEMENTS[law](1 / rate_hz, settings, ACTUATORS, LOW, HIGH),
    )
    random, saturated = np.random.default_rng(0), []
    for tick in range(300):
        t = tick / 1000
        reference = LEVEL + np.array([0.45 * t**2, 0.9 * t, 0.9, 0.3 * t**2, 0.6 * t, 0.6])
        sent = STATE + SIGMA * random.normal(size=11) * (300 if tick % 50 == 49 else 1)
        valid = random.random(11) < (0.8 if tick else 1)
        answer = pilot.step(frame(tick, sent, reference, valid=int(valid @ 2 ** np.arange(11))))
        wanted = statement.step(np.where(valid, sent, np.nan)[:5], reference)
        assert_allclose(answer["command"], np.clip(wanted, LOW, HIGH), rtol=1e-9, atol=1e-12)
        saturated.append(~statement.in_range(wanted))
    assert all(0 < share < 0.5 for share in np.mean(saturated, axis=0))


@pytest.mark.parametrize("fuel", [0, 0.5])
def test_the_lqr_gain_is_python_controls(fuel):
    plan, controller = prepare(None, {"fuel": fuel}, "lqr")
    a, b = linearize(plan.vehicle, fuel, plan.trim)
    q, r = (np.diag(np.power(limits, -2.0)) for limits in ([1, 1e-3, 5, 0.01, 0.05, 1, 10], [0.05, 0.05]))
    gain, _, _ = control.lqr(a[:5, :5], b[:5], q, r, integral_action=np.eye(5)[[0, 2]])
    assert_allclose(controller.settings["gain"], gain, rtol=1e-6)


def test_the_backstepping_model_is_the_vehicles():
    plan, controller = prepare(None, {"fuel": 0.3}, "backstepping")
    slopes = np.hstack(linearize(plan.vehicle, 0.3, plan.trim))
    index = {"speed": 0, "gamma": 1, "alpha": 3, "pitch": 4, "phi": 11, "elevator": 12}
    model = {name: slope for name, slope in controller.settings.items() if "_by_" in name}
    assert len(model) == 8
    assert model == {name: slopes[tuple(map(index.get, name.split("_by_")))] for name in model}


@pytest.mark.parametrize("law", STATEMENTS)
def test_lockstep_flies_the_same_trajectory_as_in_process(law):
    linked, joined = (
        hil.run(mode=mode, law=law, duration_s=0.3, overrides=LENIENT | {"faults": MANY_FAULTS}).summary
        for mode in ("lockstep", "inprocess")
    )
    assert linked["ticks"] == 300
    assert linked["trajectory_sha256"] == joined["trajectory_sha256"]
