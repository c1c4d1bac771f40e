"""The compiled laws against the NumPy statement of their equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support.cockpit import ACTUATORS, HIGH, LEVEL, LOW, STATE, frame, make_pilot
from tests.support.paper_laws import Flying, Printed
from tools import harness

SIGMA = np.array([0.5, 1e-4, 1, 3e-4, 5e-4, 0.01, 0.1, 0.01, 0.1, 0.01, 0.1])
WEIGHTS = np.random.default_rng(1).normal(size=(11, 11))
ERROR = [10.0, 0, 30, *[0] * 8]
BETA = np.linspace(300, 9000, 11)

CASES = {
    "dnn": ({}, lambda dt: Flying(dt, STATE, ACTUATORS, (LOW[1], HIGH[1]))),
    "dnn, projected": (
        {"beta_learning": 1e4},
        lambda dt: Flying(dt, STATE, ACTUATORS, (LOW[1], HIGH[1]), learning=1e4),
    ),
    "dnn-paper": ({"law": "dnn-paper"}, lambda dt: Printed(dt, STATE)),
    "dnn-paper, set up": (
        {"law": "dnn-paper", "p": 900, "k_velocity": 2, "k_altitude": 0.5, "injection": 7}
        | {"weights": WEIGHTS.tolist(), "beta": BETA.tolist(), "initial_error": ERROR},
        lambda dt: Printed(
            dt, STATE, p=900, gains=(2, 0.5), injection=7, weights=WEIGHTS, beta=BETA, error=ERROR
        ),
    ),
}


@pytest.mark.parametrize("rough", [False, True], ids=["clean", "gaps and invalid values"])
@pytest.mark.parametrize("rate_hz", [100, 1000])
@pytest.mark.parametrize("case", CASES)
def test_matches_the_equations(case, rate_hz, rough):
    settings, statement = CASES[case]
    pilot, law, random = make_pilot(settings, rate_hz), statement(1 / rate_hz), np.random.default_rng(0)
    u = np.array(ACTUATORS)
    for tick in range(150):
        t = tick / rate_hz
        reference = LEVEL + np.array([0.45 * t**2, 0.9 * t, 0.9, 0.3 * t**2, 0.6 * t, 0.6])
        sent = STATE + SIGMA * random.normal(size=11) * (tick > 0)
        y = sent.copy()
        mishap = (
            random.choice(["none", "gap", "empty", "stale", "masked", "junk"]) if rough and tick else "none"
        )
        some = random.random(11) < 0.4
        given = frame(tick, sent, reference)
        if mishap in ("gap", "empty", "stale"):
            y[:] = np.nan
            given = frame(tick, sent, np.zeros(6), sample_tick=-1 if mishap == "empty" else 0)
        elif mishap == "masked":
            y[some] = np.nan
            given = frame(tick, sent, reference, valid=int(~some @ 2 ** np.arange(11)))
        elif mishap == "junk":
            y[some] = np.nan
            given = frame(tick, np.where(some, random.choice([np.nan, np.inf, -1e300]), sent), reference)
        if mishap == "gap":
            law.learn(y, u)
            continue

        answer = pilot.step(given)
        u = np.clip(law.command(y, reference), LOW, HIGH)
        assert_allclose(answer["command"], u, rtol=1e-6, atol=1e-8)
        inverted = np.diag(law.beta)[[0, 2 if "law" in settings else 4]]
        assert_allclose(answer["telemetry"], [*law.x, *inverted], rtol=1e-6, atol=1e-8)
        law.learn(y, u)
        assert_allclose(harness.weights(pilot.law.model), law.W, rtol=1e-6, atol=1e-6)
        assert_allclose(harness.betas(pilot.law.model), np.diag(law.beta), rtol=1e-6)
