"""Judges a learned vehicle on records: by prediction, and against the true vehicle where that is known."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.interpolate import CubicSpline

from fcs.errors import InputError
from fcs.signals import STATES
from hil.identification.coverage import SMOOTHING
from hil.identification.records import DT_S, SIGNALS, Stretch
from hil.identification.shooting import integrate
from plant_server.vehicle.dynamics import Dynamics
from plant_server.vehicle.spec import COEFFICIENTS, Vehicle
from plant_server.vehicle.trim import Array, linearize, trim

HORIZON_S, STEP_S = 1.0, 0.002
MOST_WINDOWS = 200
N = len(STATES)

Rates = Callable[[Array], Array]


class Comparison(NamedTuple):
    true: Array
    learned: Array

    def error(self, percentile: float = 100) -> float:
        """Return that percentile of the absolute error, as a share of the true values' range."""
        return float(np.percentile(np.abs(self.learned - self.true), percentile) / (np.ptp(self.true) or 1))


def linear_model(records: list[Stretch]) -> Rates:
    """Fit the baseline model, whose rates are affine in the states and inputs.

    The fit uses spans long enough to average out the noise.
    """
    width = 2 * SMOOTHING
    means, slopes = [], []
    for record in records:
        running = np.lib.stride_tricks.sliding_window_view(record.points, width, axis=0).mean(-1)
        means.append(running[1:-1])
        slopes.append((running[2:, :N] - running[:-2, :N]) / (2 * DT_S))
    points = np.concatenate(means)
    centre, scale = points.mean(0), np.maximum(points.std(0), 1e-6)

    def regressors(points: Array) -> Array:
        return np.column_stack([(points - centre) / scale, np.ones(len(points))])

    model = np.linalg.lstsq(regressors(points), np.concatenate(slopes), rcond=1e-8)[0]
    return lambda points: regressors(points) @ model


def windows(records: list[Stretch]) -> Array:
    """Cut one-second windows, indexed by time, window and signal.

    They hold the true signals if those are known, and otherwise the measured ones.
    """
    within = np.linspace(0, HORIZON_S, round(2 * HORIZON_S / STEP_S) + 1)
    seconds = [
        (one, at)
        for one in records
        for at in np.arange(0, DT_S * (len(one.points) - 1) - HORIZON_S, HORIZON_S)
    ]
    flown = []
    for one, at in seconds[:: -(-len(seconds) // MOST_WINDOWS)]:
        times, values = (
            (DT_S * np.arange(len(one.points)), one.points)
            if one.truth is None
            else (one.truth[:, 0], one.truth[:, 1:])
        )
        near = (times > at - 0.1) & (times < at + HORIZON_S + 0.1)
        flown.append(CubicSpline(times[near], values[near])(at + within))
    return np.stack(flown, axis=1)


def predict(rates: Rates, true: Array) -> Array:
    """Predict all 11 states from each window's true start, given only the actuators' positions."""
    with np.errstate(all="ignore"):
        return integrate(rates, true[0, :, :N], true, STEP_S)


def final_error(predicted: Array, true: Array) -> Array:
    """Return the RMS of each state's error at the end of the windows."""
    rms: Array = np.sqrt(np.mean((predicted[-1, :, :N] - true[-1, :, :N]) ** 2, axis=0))
    return rms


def coefficients(vehicle: Vehicle, points: Array) -> dict[str, Array]:
    """Return six coefficients at `points`.

    Flight data determine the first three; the others depend on how thrust is separated from drag and moment.
    """
    dynamics = Dynamics(vehicle, 0)
    c = dict(zip(COEFFICIENTS, dynamics.coefficients_at(points).T, strict=True))
    thrust = c["thrust_per_phi"] * points[:, SIGNALS.index("phi")] + c["thrust"]
    return {
        "lift": c["lift"],
        "total moment": c["moment"] + thrust * vehicle.geometry.thrust_arm_ft / vehicle.geometry.chord_ft,
        "net axial force": thrust * np.cos(points[:, SIGNALS.index("alpha_rad")]) - c["drag"],
        "thrust": thrust,
        "drag": c["drag"],
        "moment": c["moment"],
    }


def against_truth(learned: Vehicle, truth: Vehicle, points: Array) -> dict[str, Comparison]:
    ours = coefficients(learned, points)
    return {name: Comparison(true, ours[name]) for name, true in coefficients(truth, points).items()}


def unstable_pole(vehicle: Vehicle, point: Array) -> float | None:
    """Return the largest real part of any pole at the speed, altitude and fuel of `point`.

    Returns None if the vehicle cannot be trimmed there.
    """
    speed, altitude, fuel = (point[SIGNALS.index(name)] for name in ("velocity_ft_s", "altitude_ft", "fuel"))
    with suppress(InputError):
        anywhere = replace(
            vehicle, envelope=replace(vehicle.envelope, velocity_ft_s=(1, 1e6), altitude_ft=(0, 1e6))
        )
        return float(
            np.linalg.eigvals(linearize(anywhere, fuel, trim(anywhere, fuel, speed, altitude)).A).real.max()
        )
    return None
