"""The linearised vehicle, for python-control."""

from typing import Any

import numpy as np

from fcs.errors import InputError
from fcs.signals import INPUTS, STATES
from plant_server.vehicle.trim import Linear


def named(linear: Linear) -> Any:
    """A `control.StateSpace` whose outputs are its states."""
    try:
        import control  # type: ignore[import-untyped]
    except ImportError:
        raise InputError(
            'state_space needs python-control; in a clone, run: pip install ".[control]"'
        ) from None
    names = {"states": list(STATES), "inputs": list(INPUTS), "outputs": list(STATES)}
    return control.ss(*linear, np.eye(len(STATES)), np.zeros_like(linear.B), name="vehicle", **names)
