"""The released laws fly the trajectories of release 0.1.0, bit for bit. Never regenerate these hashes."""

import json

import pytest

import hil
from tests.conftest import ROOT
from tests.support.flights import MANY_FAULTS

GOLDEN = json.loads((ROOT / "tests/data/golden-hashes.json").read_text())
LAWS = ("dnn", "dnn-paper", "lqr", "backstepping")
SCENARIOS = {
    "manoeuvre": {},
    "faults": {"faults": MANY_FAULTS, "delay_ticks": 3, "duration_s": 5, "seed": 4},
    "excited": {
        "excitation": [{"kind": "multisine"}, {"kind": "random_steps", "start_s": 2, "duration_s": 3}],
        "faults": [{"kind": "sensor_noise", "signal": "pitch_rate_rad_s", "sigma": 1e-3}],
        "rate_hz": 250,
        "duration_s": 10,
        "fuel": 0.9,
    },
}


def trajectory(law, scenario):
    changes = SCENARIOS[scenario] | {"record.every": 1000}
    return hil.run(mode="inprocess", law=law, overrides=changes).summary["trajectory_sha256"]


def cases():
    changes = {"faults": MANY_FAULTS, "dispersion.noise": 0.5, "dispersion.fault_start_s": 0.5}
    flown = hil.run_campaign(runs=3, duration_s=2, out="campaign", overrides=changes, workers=1)
    return flown["trajectory_sha256"].tolist()


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.parametrize("law", LAWS)
def test_a_law_flies_its_released_trajectory(law, scenario):
    assert trajectory(law, scenario) == GOLDEN[f"{law} {scenario}"]


def test_a_campaign_draws_its_released_cases():
    assert cases() == GOLDEN["campaign"]
