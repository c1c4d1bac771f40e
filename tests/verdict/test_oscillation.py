"""A growing oscillation or a limit cycle fails, and nothing else does."""

import re

import numpy as np
import pytest
from scipy import signal

from plant_server.verdict.cycles import CycleFinder
from tests.support.inprocess import NOISE, fly

THIN = {"every": 1000}
TURBULENCE = {"kind": "turbulence", "sigma_ft_s": 3}
COARSE = {"kind": "sensor_quantise", "signal": "altitude_ft", "step": 1}
TIME = np.arange(60_000) / 1000


def finds(values, batch=60_000):
    found = []
    finder = CycleFinder(0.1, np.inf, lambda *window: found.append(window))
    for first in range(0, len(values), batch):
        finder.see(values[first : first + batch], first)
    return found


def peak_hz(run, seconds):
    frequencies, power = signal.periodogram(run["elevator_rad"][-1000 * seconds :], 1000, detrend="linear")
    return frequencies[power.argmax()]


@pytest.mark.parametrize(
    ("changes", "kind", "starts_s"),
    [
        ({"delay_ticks": 54}, "growing oscillation", (100, 200)),
        ({"controller.k_pitch_rate": 220, "duration_s": 30}, "limit cycle", (0, 5)),
    ],
)
def test_an_unstable_loop_fails_with_its_frequency_and_start(changes, kind, starts_s):
    run = fly(**changes)
    (reason,) = run.summary["reasons"]
    frequency, start = map(float, re.match(rf"a {kind} at (\S+) Hz from (\S+) s", reason).groups())
    assert frequency == pytest.approx(peak_hz(run, 20), rel=0.03)
    assert starts_s[0] <= start <= starts_s[1]
    assert run.summary["oscillations"][0]["signal"] == "elevator_deg"


@pytest.mark.parametrize(
    "changes",
    [
        {"controller.k_pitch_rate": 220, "faults": [NOISE, TURBULENCE]},
        {"controller.k_pitch_rate": 240, "controller.k_gamma": 5.8, "faults": [NOISE, TURBULENCE]},
        {"controller.k_pitch_rate": 220, "excitation": [{"kind": "multisine", "elevator_deg": 1}]},
        {"controller.k_pitch_rate": 220, "commands": [], "faults": [NOISE]},
        {"controller.k_velocity": 50, "faults": [NOISE]},
        {"controller": {"law": "backstepping", "adapt_velocity": 150}},
        {"delay_ticks": 54, "duration_s": 220},
        {"controller.k_pitch_rate": 220, "faults": [COARSE]},
        {"delay_ticks": 54, "duration_s": 300, "faults": [COARSE | {"signal": "eta3"}]},
    ],
    ids=[
        "noisy",
        "irregular",
        "excited",
        "level",
        "throttle",
        "backstepping",
        "still tiny",
        "quantised",
        "small",
    ],
)
def test_other_unstable_loops_fail(changes):
    summary = fly(**{"duration_s": 60, "record": THIN} | changes).summary
    assert re.match("a (growing oscillation|limit cycle)", summary["reasons"][0])


def sawtooth(period_s):
    return [{"at_s": n * period_s, "altitude_ft": 85000 + 20 * (n % 2)} for n in range(int(100 / period_s))]


@pytest.mark.parametrize(
    "changes",
    [
        {"controller.law": "lqr", "faults": [COARSE]},
        {"controller.law": "lqr", "faults": [COARSE | {"step": 3}]},
        {"delay_ticks": 53, "duration_s": 300},
        {"delay_ticks": 45, "faults": [NOISE, TURBULENCE]},
        {"rate_hz": 100, "faults": [NOISE | {"scale": 3}, TURBULENCE]},
        {"excitation": [{"kind": "multisine"}]},
        {
            "excitation": [
                {"kind": "multisine", "period_s": 2, "low_hz": 1, "high_hz": 1.5, "elevator_deg": 1}
            ]
        },
        {"excitation": [{"kind": "random_steps"}]},
        {"commands": [{"at_s": 97, "velocity_ft_s": 8820, "altitude_ft": 86000}]},
        {"commands": sawtooth(1), "reference.frequency_rad_s": 0.5},
        {"faults": [{"kind": "sensor_rate", "signal": "velocity_ft_s", "rate_hz": 5}]},
        {
            "faults": [
                {"kind": "gust", "start_s": n, "duration_s": 0.5, "updraught_ft_s": 20} for n in range(99)
            ]
        },
    ],
    ids=[
        "quantised",
        "stairs",
        "damped",
        "late",
        "rough",
        "multisine",
        "sine",
        "steps",
        "last command",
        "commands",
        "slow",
        "gusts",
    ],
)
def test_a_stable_loop_is_not_taken_for_one(changes):
    summary = fly(**{"duration_s": 100, "record": THIN} | changes).summary
    assert (summary["oscillations"], summary["complete"]) == ([], True)


@pytest.mark.parametrize(
    ("limits", "passes"),
    [(False, True), ({"elevator_deg": 5}, False), ({"elevator_deg": 5, "phi": np.inf}, True)],
)
def test_the_check_can_be_loosened(limits, passes):
    changes = {"controller.k_pitch_rate": 220, "limits.oscillation": limits}
    assert fly(duration_s=20, **changes).passed == passes


@pytest.mark.parametrize("frequency_hz", [0.2, 3, 40])
@pytest.mark.parametrize(
    ("amplitude", "decay_per_cycle", "found"),
    [(1, 0, True), (30, 0, True), (0.05, 0, False), (1, 0.02, False), (1e-3, -0.15, True)],
)
def test_a_sine_on_a_ramp_counts_unless_it_is_small_or_dying(frequency_hz, amplitude, decay_per_cycle, found):
    cycles = (frequency_hz * TIME)[frequency_hz * TIME < 40]
    values = amplitude * (np.exp(-decay_per_cycle * cycles) * np.sin(2 * np.pi * cycles) + 0.01 * cycles)
    windows = finds(values)
    assert bool(windows) == found
    for first, last, count, *_ in windows:
        assert 1000 * count / (last - first) == pytest.approx(frequency_hz, rel=0.02)


def test_noise_through_a_lightly_damped_filter_does_not_count():
    resonance = signal.iirpeak(5, 1 / (2 * 0.02), fs=1000)
    for seed in range(30):
        values = signal.lfilter(*resonance, np.random.default_rng(seed).normal(size=len(TIME)))
        assert finds(values / values.std()) == []


def test_batches_change_nothing():
    values = np.sin(20 * TIME) + 0.02 * np.random.default_rng(0).normal(size=len(TIME))
    assert finds(values) == finds(values, 37) != []
