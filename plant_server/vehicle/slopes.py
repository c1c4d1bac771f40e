"""The slopes of the rigid rates, as a law sees them: with the bending modes settled."""

import numpy as np

from fcs.signals import STATES
from plant_server.vehicle.trim import Array

ROWS = {"speed": 0, "gamma": 1, "pitch": 4}
COLUMNS = {"alpha": 3, "phi": len(STATES), "elevator": len(STATES) + 1}
MODES, MODE_RATES = [5, 7, 9], [6, 8, 10]


def settled(jacobian: Array) -> dict[str, float]:
    """`jacobian` is A beside B. The names are such as `pitch_by_alpha`."""
    bending = -np.linalg.solve(jacobian[np.ix_(MODE_RATES, MODES)], jacobian[MODE_RATES])
    slopes = jacobian + jacobian[:, MODES] @ bending
    return {
        f"{row}_by_{column}": float(slopes[i, j]) for row, i in ROWS.items() for column, j in COLUMNS.items()
    }
