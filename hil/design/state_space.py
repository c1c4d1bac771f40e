"""The linearised vehicle, for python-control."""

from typing import Any

import numpy as np

from fcs.errors import InputError
from fcs.signals import COMMANDS, INPUT_RATES, INPUTS, STATES
from hil.design.loop import delay_ticks
from plant_server.scenario.plan import Plan
from plant_server.vehicle.trim import linearize

PADE_ORDER = 4


def model(plan: Plan, *, actuators: bool, delay: bool) -> Any:
    """Return a `control.StateSpace`. The vehicle's 11 states are its outputs, and its first states."""
    try:
        import control  # type: ignore[import-untyped]
    except ImportError:
        raise InputError(
            'state_space needs python-control; in a clone, run: pip install ".[control]"'
        ) from None
    a, b = linearize(plan.vehicle, plan.scenario.fuel, plan.trim)
    stages: list[list[Any]] = []  # in front of the vehicle, nearest first; each has one system per input
    states = list(STATES)
    if actuators:
        drives = (plan.vehicle.actuators.phi, plan.vehicle.actuators.elevator)
        pairs = [(one.frequency_rad_s**2, 2 * one.damping * one.frequency_rad_s) for one in drives]
        stages.append([control.ss([[0, 1], [-k, -c]], [[0], [k]], [[1, 0]], 0) for k, c in pairs])
        states += [name for pair in zip(INPUTS, INPUT_RATES, strict=True) for name in pair]
    if delay:
        delay_s = (delay_ticks(plan) + 0.5) / plan.scenario.rate_hz  # holding a command adds half a tick
        unit = control.ss(
            control.tf(*control.pade(1, PADE_ORDER))
        )  # scaled afterwards, to keep its numbers small
        stages.append([control.ss(unit.A / delay_s, unit.B / delay_s, unit.C, unit.D)] * len(INPUTS))
        states += [f"{name}_delay{n}" for name in INPUTS for n in range(PADE_ORDER)]
    for stage in (control.append(*systems) for systems in stages):
        a = np.block([[a, b @ stage.C], [np.zeros((stage.nstates, len(a))), stage.A]])
        b = np.vstack([b @ stage.D, stage.B])
    names = {"states": states, "inputs": list(COMMANDS if stages else INPUTS), "outputs": list(STATES)}
    return control.ss(
        a, b, np.eye(len(STATES), len(a)), np.zeros((len(STATES), len(INPUTS))), name="vehicle", **names
    )
