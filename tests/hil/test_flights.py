"""What the built-in laws achieve, with their default gains."""

from dataclasses import replace

import numpy as np
import pytest

from hil.flying import inprocess
from hil.flying.prepare import prepare
from tests.support.inprocess import NOISE, fly
from tools import harness

THIN = {"every": 1000}


def assert_passes(*faults, **overrides):
    assert fly(*faults, record=THIN, **overrides).summary["reasons"] == []


def test_the_papers_manoeuvre():
    run = fly()
    tracking = run.summary["tracking"]
    assert (run.passed, run.summary["ticks"]) == (True, 300_000)
    assert run.states[-1, [0, 2]] == pytest.approx([8820, 86000], abs=1)
    for state, unit, peak in (("velocity", "ft_s", 0.02), ("altitude", "ft", 0.2)):
        error = np.abs(run[f"{state}_{unit}"] - run[f"{state}_ref_{unit}"])
        assert tracking[f"{state}_peak_{unit}"] == error.max() < peak
        assert tracking[f"{state}_final_{unit}"] == error[-1] < 0.01


@pytest.mark.parametrize("rate_hz", [100, 1000])
@pytest.mark.parametrize("fuel", [0, 0.3, 0.5, 0.7, 1])
def test_every_fuel_level(fuel, rate_hz):
    assert_passes(fuel=fuel, rate_hz=rate_hz)


@pytest.mark.parametrize("rate_hz", [333, 5000])
def test_other_rates(rate_hz):
    assert_passes(rate_hz=rate_hz)


@pytest.mark.parametrize("target", [(8820, 82000), (8320, 86000), (8320, 85000)])
def test_descents_and_slow_downs(target):
    start = {"velocity_ft_s": 8820, "altitude_ft": 86000}
    assert_passes(start=start, commands=[dict(zip(start, target, strict=True))])


def test_the_printed_law_leaves_the_envelope():
    summary = fly(controller={"law": "dnn-paper"}).summary
    assert "left the envelope" in summary["reasons"][0]
    assert summary["ticks"] < 5000


@pytest.mark.parametrize(
    "faults",
    [
        [{"kind": "link_loss", "probability": 0.05}],
        [{"kind": "link_delay", "direction": "commands", "delay_s": 0.04}],
        [{"kind": "link_delay", "direction": "sensors", "delay_s": 0.04}],
        [{"kind": "link_drop", "start_s": start_s, "duration_s": 0.1} for start_s in range(0, 300, 7)],
    ],
    ids=["loss", "late commands", "late sensors", "outages"],
)
def test_a_bad_link_under_noise(faults):
    assert_passes(NOISE, *faults)


@pytest.mark.parametrize("seed", range(3))
def test_noise_at_100_hz(seed):
    assert_passes(NOISE, rate_hz=100, seed=seed)


def largest_weights_after(hours):
    """Of each row of W, and beta, at the end of a noisy flight that passed."""
    setup = prepare(None, {"faults": [NOISE], "rate_hz": 100, "duration_s": 3600 * hours, "record": THIN})
    laws = []

    def build(session):
        laws.append(setup.controller.build(session))
        return laws[0]

    watched = setup._replace(controller=replace(setup.controller, build=build))
    run, _ = inprocess.fly(inprocess.InProcess(watched), None, lambda event: None, keep=False)
    assert run.summary.reasons == []
    return np.abs(harness.weights(laws[0].model)).max(axis=1), harness.betas(laws[0].model)


@pytest.mark.slow
def test_weights_stay_bounded_for_ten_noisy_hours():
    (early, early_betas), (late, late_betas) = map(largest_weights_after, (1, 10))
    assert (late < 2 * early).all()  # a steady drift would give ten times as much
    assert late_betas == pytest.approx(early_betas, rel=0.01)
