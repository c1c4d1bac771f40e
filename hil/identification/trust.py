"""The test that a learned vehicle must pass, as docs/identify.md states it."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from hil.identification import assess
from hil.identification.network import COLUMNS
from hil.identification.records import SIGNALS
from hil.identification.training import Trained
from plant_server.vehicle.dynamics import Dynamics
from plant_server.vehicle.slopes import MODE_RATES, MODES
from plant_server.vehicle.spec import Vehicle
from plant_server.vehicle.trim import Array, jacobian

CLOSE_FIT, POOR_FIT = 1.2, 2.0  # times the noise
SLOPES_WITHIN, SIGMAS = 0.1, 3
TABLE_WITHIN = 0.05
MAIN_SLOPES = (
    ("lift", "alpha_rad"),
    ("total moment", "alpha_rad"),
    ("total moment", "elevator_rad"),
    ("net axial force", "phi"),
)
STEP = 1e-4
MOST_POINTS = 500


class Slope(NamedTuple):
    """A slope's mean over the records, and its standard error."""

    value: float
    sigma: float


def slopes_of(vehicle: Vehicle, points: Array) -> dict[str, float]:
    slopes = {}
    for force, by, ends in _steps(vehicle, points):
        low, high = (assess.coefficients(vehicle, end)[force].mean() for end in ends)
        slopes[f"{force} by {by}"] = float(high - low) / (2 * STEP)
    return slopes


def main_slopes(trained: Trained, points: Array) -> dict[str, Slope]:
    """Return the main slopes. Their standard errors are widened if the fit error exceeds the noise."""
    geometry, sigmas = trained.vehicle.geometry, []
    shares = {
        "lift": {"lift": 1.0},
        "total moment": {"moment": 1.0, "thrust": geometry.thrust_arm_ft / geometry.chord_ft},
        "net axial force": {"thrust": 1.0, "drag": -1.0},
    }
    for force, _, (low, high) in _steps(trained.vehicle, points):
        by_parameter = [
            shares[force].get(name, 0) * (one.slopes(high[:, COLUMNS]) - one.slopes(low[:, COLUMNS])).mean(0)
            for name, one in trained.learnt.items()
        ]
        spread = np.linalg.lstsq(trained.information.T, np.concatenate(by_parameter) / (2 * STEP), 1e-15)[0]
        sigmas.append(float(np.linalg.norm(spread)) * max(1.0, trained.fit_rms) ** 2)
    values = slopes_of(trained.vehicle, points)
    return {name: Slope(value, sigma) for (name, value), sigma in zip(values.items(), sigmas, strict=True)}


def doubts(
    fit_rms: float, held_out_rms: float | None, slopes: Mapping[str, Slope], table_errors: Mapping[str, float]
) -> Iterator[str]:
    if not fit_rms < POOR_FIT:
        yield (
            f"the model does not explain the records: {fit_rms:.3g} times the noise is left; a column may be "
            "wrong, or the vehicle may have an effect that the networks cannot see, such as pitch damping"
        )
    elif held_out_rms is None:
        yield "the records are too short to hold any part out"
    elif not held_out_rms < POOR_FIT:
        yield f"the model does not predict what was held out: {held_out_rms:.3g} times the noise is left"
    for name, (value, sigma) in slopes.items():
        if not SIGMAS * sigma <= SLOPES_WITHIN * abs(value):
            advice = "; it needs more flight" if fit_rms < CLOSE_FIT else ""
            yield f"the slope of {name} is {value:.3g} +- {SIGMAS * sigma:.2g}{advice}"
    for name, error in table_errors.items():
        if not error <= TABLE_WITHIN:
            yield f"the {name} network misses its table by {error:.0%} of its range"


def _steps(vehicle: Vehicle, points: Array) -> Iterator[tuple[str, str, list[Array]]]:
    """Yield the points on either side of each main slope, for a central difference.

    The modes move to their new equilibrium with each step, because flight can hardly show the slopes at fixed
    modes.
    """
    sample = points[:: max(1, len(points) // MOST_POINTS)]
    middle = np.median(points, axis=0)
    linear = jacobian(Dynamics(vehicle, middle[-1]), middle[:-1], range(len(middle) - 1))[MODE_RATES]
    for force, by in MAIN_SLOPES:
        step = STEP * (np.array(SIGNALS) == by)
        step[MODES] = -np.linalg.solve(linear[:, MODES], STEP * linear[:, SIGNALS.index(by)])
        yield force, by, [sample - step, sample + step]
