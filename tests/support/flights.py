"""Scenarios, a user's law and looks at run folders that several test files share."""

from pathlib import Path

from tests.support.peers import wait_until

MANY_FAULTS = [
    {"kind": "link_drop", "start_s": 0.1, "duration_s": 0.03},
    {"kind": "link_loss", "probability": 0.05},
    {"kind": "link_delay", "direction": "sensors", "delay_s": 0.004},
    {"kind": "link_jitter", "direction": "commands", "delay_s": 0.003},
    {"kind": "link_duplicate", "probability": 0.1},
    {"kind": "link_reorder", "probability": 0.1},
    {"kind": "standard_noise"},
    {"kind": "sensor_bias", "signal": "altitude_ft", "bias": 0.5},
    {"kind": "sensor_dropout", "signal": "alpha_rad", "probability": 0.2},
    {"kind": "sensor_nonfinite", "signal": "velocity_ft_s", "start_s": 0.2, "duration_s": 0.02},
    {"kind": "actuator_stuck", "actuator": "phi", "start_s": 0.05, "duration_s": 0.02},
    {"kind": "actuator_effectiveness", "actuator": "elevator", "loss": 0.1},
    {"kind": "turbulence", "sigma_ft_s": 2},
    {"kind": "coefficient_step", "coefficient": "lift", "scale": 1.01, "start_s": 0.15},
    {"kind": "fuel_burn", "per_s": 0.01},
]

USER_LAW = "tests.support.flights:Damper"


class Damper:
    def __init__(self, session, gain=0.5):
        self.trim, self.gain, self.sum = session.actuators, gain, 0.0

    def step(self, measurement, reference):
        self.sum += 1e-3 * (reference.velocity_ft_s - measurement.state[0])
        return self.trim[0] + self.sum, self.trim[1] + self.gain * measurement.state[4]


def recorded_bytes(folder):
    ticks = Path(folder, "ticks.bin")
    return ticks.stat().st_size if ticks.exists() else 0


def wait_for_rows(folder):
    """Until the record has grown."""
    before = recorded_bytes(folder)
    wait_until(lambda: recorded_bytes(folder) > before)
