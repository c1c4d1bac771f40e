"""Trains the networks together, by Gauss-Newton steps on the segments' errors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.optimize import least_squares

from hil.identification.network import Trainable
from hil.identification.records import Record
from hil.identification.shooting import Segments
from plant_server.vehicle.spec import Vehicle
from plant_server.vehicle.trim import Array

# Segment length in s, whether the hidden layers learn too, and the most evaluations. Short segments
# find the basin from nothing; long ones weigh the slow effects properly.
STAGES = ((0.2, False, 5), (1.0, False, 4), (1.0, True, 12))
EVALUATIONS = sum(stage[2] for stage in STAGES)

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Pin:
    """Holds a network near `values` at `inputs`, to within `tolerance`."""

    name: str
    inputs: Array
    values: Array
    tolerance: float


def train(
    vehicle: Vehicle,
    learning: dict[str, Trainable],
    records: list[Record],
    pins: list[Pin],
    progress: Callable[[int], None],
) -> tuple[Vehicle, float]:
    """`vehicle` with the trained networks, and the RMS error left, in units of the noise."""
    ends = np.cumsum([len(one.parameters()) for one in learning.values()])
    theta = np.concatenate([one.parameters() for one in learning.values()])
    linear = np.concatenate([one.linear() for one in learning.values()])
    spread = np.concatenate([one.spread() for one in learning.values()])
    first, done = theta.copy(), 0

    def at(theta: Array) -> tuple[Vehicle, dict[str, Trainable]]:
        parts = zip(learning.items(), np.split(theta, ends[:-1]), strict=True)
        moved = {name: one.at(part) for (name, one), part in parts}
        networks = replace(vehicle.networks, **{name: one.network for name, one in moved.items()})
        return replace(vehicle, networks=networks), moved

    def residuals(moves: Array, free: Mask, segments: Segments) -> Array:
        nonlocal done
        progress(done := done + 1)
        theta[free] = moves
        trial, moved = at(theta)
        held = [(moved[pin.name].values(pin.inputs) - pin.values) / pin.tolerance for pin in pins]
        return np.concatenate([segments.residuals(trial), (theta - first) / spread, *held])

    def jacobian(moves: Array, free: Mask, segments: Segments) -> Array:
        theta[free] = moves
        trial, moved = at(theta)
        held = [
            block_diag(
                *(
                    one.slopes(pin.inputs if name == pin.name else pin.inputs[:0])
                    for name, one in moved.items()
                )
            )
            / pin.tolerance
            for pin in pins
        ]
        return np.vstack([segments.jacobian(trial, moved), np.diag(1 / spread), *held])[:, free]

    for length_s, hidden, evaluations in STAGES:
        segments, free = Segments(records, length_s), linear | hidden
        options = {"max_nfev": evaluations, "x_scale": spread[free], "ftol": 1e-4, "args": (free, segments)}
        theta[free] = least_squares(residuals, theta[free], jacobian, **options).x
    return at(theta)[0], float(np.sqrt(np.mean(segments.residuals(at(theta)[0]) ** 2)))
