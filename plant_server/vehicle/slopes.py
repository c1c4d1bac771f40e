"""Derivatives of the rigid-body rates as a law sees them, with the bending modes in static equilibrium."""

import numpy as np

from fcs.signals import STATES
from plant_server.vehicle.dynamics import Dynamics
from plant_server.vehicle.trim import Array, jacobian

ROWS = {"speed": 0, "gamma": 1, "pitch": 4}
COLUMNS = {"alpha": 3, "phi": len(STATES), "elevator": len(STATES) + 1}
MODES, MODE_RATES = [5, 7, 9], [6, 8, 10]


def settled(dynamics: Dynamics, effectiveness: list[float], point: Array) -> dict[str, float]:
    """Return the slopes at `point` (states, then actuators), under names such as `pitch_by_alpha`."""
    felt = np.array([1.0] * len(STATES) + effectiveness)
    free = felt * jacobian(dynamics, felt * point, range(len(point)))
    slopes = free - free[:, MODES] @ np.linalg.solve(free[np.ix_(MODE_RATES, MODES)], free[MODE_RATES])
    return {
        f"{row}_by_{column}": float(slopes[i, j]) for row, i in ROWS.items() for column, j in COLUMNS.items()
    }
