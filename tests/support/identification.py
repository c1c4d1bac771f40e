"""Flights to learn from."""

from pathlib import Path

import tomli_w

import hil
from fcs.tables import read_toml
from plant_server.vehicle.spec import DEFAULT_VEHICLE

LENIENT = {"limits.velocity_peak_ft_s": 100, "limits.altitude_peak_ft": 100}
# The second band moves the first two bending modes apart from alpha.
FAST = {"kind": "multisine", "period_s": 4, "low_hz": 2.75, "high_hz": 10, "phi": 0, "elevator_deg": 1.5}
EXCITATION = {
    "multisine": [{"kind": "multisine"}, FAST],
    "random_steps": [{"kind": "random_steps"}],
    None: [],
}


def fly(folder, kind, speed, altitude, duration_s, **overrides):
    """Level flight with the standard noise, excited by `kind`."""
    changes = {
        "start": {"velocity_ft_s": speed, "altitude_ft": altitude},
        "commands": [],
        "faults": [{"kind": "standard_noise"}],
        "excitation": EXCITATION[kind],
        "seed": int(speed + altitude),
    }
    out = Path(folder, f"{kind}-{speed}-{altitude}")
    run = hil.run(mode="inprocess", duration_s=duration_s, out=out, overrides=changes | LENIENT | overrides)
    assert run.passed, run.summary["reasons"]
    return out


def airframe(folder):
    """The reference vehicle without its thrust, lift, drag and moment."""
    document = read_toml(DEFAULT_VEHICLE)
    document["coefficients"] = {
        name: table for name, table in document["coefficients"].items() if "mode" in name
    }
    path = Path(folder, "airframe.toml")
    path.write_text(tomli_w.dumps(document))
    return path
