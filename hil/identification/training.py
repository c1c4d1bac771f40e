"""Trains the networks together, by Gauss-Newton steps on the segments' errors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from scipy.linalg import block_diag
from scipy.optimize import least_squares

from hil.identification.network import COLUMNS, Trainable
from hil.identification.records import Stretch
from hil.identification.shooting import Segments, cut, rms
from plant_server.vehicle.spec import Vehicle
from plant_server.vehicle.trim import Array

# Each stage is (segment length in s, whether the hidden layers learn too, the most evaluations). Short
# segments converge from a poor first guess; long ones weigh the slow effects properly.
FIRST_STAGE, LINEAR_STAGE = (0.2, False, 5), (1.0, False, 4)
WHOLE_STAGE, LAST_STAGE = (1.0, True, 12), (1.0, True, 5)
EVALUATIONS = sum(stage[2] for stage in (FIRST_STAGE, LINEAR_STAGE, WHOLE_STAGE, LAST_STAGE))

Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Pin:
    """Holds a network near `values` at `inputs`, to within `tolerance`."""

    name: str
    inputs: Array
    values: Array
    tolerance: float


class Trained(NamedTuple):
    vehicle: Vehicle
    learnt: dict[str, Trainable]
    fit_rms: float  # in units of the noise: near 1, nothing but noise is left
    unseen_rms: float | None  # the same, on held-out seconds before it was trained on them
    information: Array  # R, where the inverse of R'R is the covariance of all their parameters


def train(
    vehicle: Vehicle,
    learning: dict[str, Trainable],
    records: list[Stretch],
    pins: list[Pin],
    taken: Callable[[int], bool],
    progress: Callable[[int], None],
) -> Trained:
    """Train on the seconds that are `taken`, test on the rest, and then train on all of them."""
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

    def residuals(moves: Array, free: Mask, batches: list[Segments]) -> Array:
        """Return the residuals' norm, padded with zeros.

        `jacobian` rotates the problem so that the residuals lie along its first axis.
        """
        nonlocal done
        progress(done := done + 1)
        theta[free] = moves
        trial, moved = at(theta)
        held = [(moved[pin.name].values(pin.inputs) - pin.values) / pin.tolerance for pin in pins]
        errors = np.concatenate(
            [*(batch.residuals(trial) for batch in batches), (theta - first) / spread, *held]
        )
        return np.append(np.linalg.norm(errors), np.zeros(free.sum()))

    def jacobian(moves: Array, free: Mask, batches: list[Segments]) -> Array:
        """Return the Jacobian, reduced by QR batch by batch so that it does not grow with the records."""
        theta[free] = moves
        trial, moved = at(theta)
        rows = [np.column_stack([(theta - first) / spread, np.diag(1 / spread)])]
        for pin in pins:
            slopes = block_diag(
                *(
                    one.slopes(pin.inputs if name == pin.name else pin.inputs[:0])
                    for name, one in moved.items()
                )
            )
            rows.append(
                np.column_stack([moved[pin.name].values(pin.inputs) - pin.values, slopes]) / pin.tolerance
            )
        columns = np.append(True, free)
        triangle = np.vstack(rows)[:, columns]
        for batch in batches:
            taller = np.vstack([triangle, batch.linearised(trial, moved)[:, columns]])
            triangle = np.asarray(np.linalg.qr(taller, "r"))
        return np.asarray(np.copysign(1, triangle[0, 0]) * triangle[:, 1:])

    def stage(length_s: float, hidden: bool, evaluations: int, taken: Callable[[int], bool]) -> Trained:
        batches, free = cut(records, length_s, taken), linear | hidden
        if done:  # in the first stage there is no model yet to fit the starts with
            for batch in batches:
                batch.fit_starts(at(theta)[0])
        options = {"max_nfev": evaluations, "x_scale": spread[free], "ftol": 1e-4, "args": (free, batches)}
        found = least_squares(residuals, theta[free], jacobian, **options)
        theta[free] = found.x
        return Trained(*at(theta), rms(batches, at(theta)[0]), None, found.jac)

    inputs = np.concatenate([record.points[::20, COLUMNS] for record in records])
    spread = np.concatenate([one.spread(inputs) for one in stage(*FIRST_STAGE, taken).learnt.values()])
    stage(*LINEAR_STAGE, taken)
    trained = stage(*WHOLE_STAGE, taken)
    if unseen := cut(records, 1.0, lambda second: not taken(second)):
        return stage(*LAST_STAGE, lambda second: True)._replace(unseen_rms=rms(unseen, trained.vehicle))
    return trained
