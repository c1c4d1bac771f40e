"""Level flight at a given speed and altitude, and the linear model around it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fcs.errors import InputError
from fcs.signals import INPUTS, STATES
from plant_server.vehicle.dynamics import Dynamics
from plant_server.vehicle.lookup import mach
from plant_server.vehicle.spec import Vehicle

Array = NDArray[np.float64]

SIGNALS = STATES + INPUTS
FREE = [SIGNALS.index(name) for name in ("alpha_rad", "eta1", "eta2", "eta3", *INPUTS)]
BALANCED = [0, 1, 4, 6, 8, 10]  # V, gamma, Q and the modal rates; the other rows are zero by construction


class TrimError(InputError):
    """The vehicle cannot hold level flight there."""


class Trim(NamedTuple):
    state: Array
    input: Array


class Linear(NamedTuple):
    A: Array
    B: Array


def jacobian(dynamics: Dynamics, point: Array, columns: Sequence[int]) -> Array:
    """Differentiate the state's rates by the given `columns` of `point`, using five-point differences."""
    slopes = []
    for column in columns:
        step = np.zeros(len(point))
        step[column] = 1e-3 * max(1.0, abs(point[column]))
        far_low, low, high, far_high = (_rates(dynamics, point + n * step) for n in (-2, -1, 1, 2))
        slopes.append((8 * (high - low) - (far_high - far_low)) / (12 * step[column]))
    return np.array(slopes).T


def trim(vehicle: Vehicle, fuel: float, velocity_ft_s: float, altitude_ft: float) -> Trim:
    """Raises TrimError, naming the cause, where the vehicle cannot hold level flight."""
    low, high = vehicle.actuators.limits()
    bounds = vehicle.bounds()
    for name, least, most in zip(INPUTS, low, high, strict=True):
        trusted = bounds.get(name, (least, most))
        bounds[name] = max(least, trusted[0]), min(most, trusted[1])
    problem = f"cannot trim at {velocity_ft_s:g} ft/s and {altitude_ft:g} ft"

    def check(names: Sequence[str]) -> None:
        values = dict(zip(SIGNALS, point, strict=True)) | {"mach": mach(velocity_ft_s, altitude_ft)}
        for name in filter(bounds.__contains__, names):
            value, (least, most) = values[name], bounds[name]
            if not least <= value <= most:
                raise TrimError(f"{problem}: {name} = {value:.6g} is outside [{least:.6g}, {most:.6g}]")

    point = np.array([velocity_ft_s, 0, altitude_ft, 0.02, *[0] * 7, 0.3, 0.1])
    check(["velocity_ft_s", "altitude_ft", "mach", "pitch_rate_rad_s"])
    if not _solve(Dynamics(vehicle, fuel), point):
        raise TrimError(f"{problem}: no alpha, phi and elevator balance this vehicle's forces and moment")
    check(["alpha_rad", *INPUTS])
    # LAPACK's last bits depend on the CPU, and must not reach the trajectory.
    point[FREE] = point[FREE].round(13)
    return Trim(point[: len(STATES)], point[len(STATES) :])


def linearize(vehicle: Vehicle, fuel: float, at: Trim) -> Linear:
    slopes = jacobian(Dynamics(vehicle, fuel), np.concatenate(at), range(len(SIGNALS)))
    return Linear(slopes[:, : len(STATES)], slopes[:, len(STATES) :])


def _rates(dynamics: Dynamics, point: Array) -> Array:
    return np.array(dynamics.derivative(point[: len(STATES)], point[len(STATES) :]))


def _solve(dynamics: Dynamics, point: Array) -> bool:
    """Solve for trim in place by Newton's method. Importing SciPy would add half a second to every start."""
    for _ in range(50):
        try:
            step = np.linalg.solve(
                jacobian(dynamics, point, FREE)[BALANCED], _rates(dynamics, point)[BALANCED]
            )
        except np.linalg.LinAlgError:
            return False
        size = np.abs(step).max()
        if not np.isfinite(size):
            return False
        point[FREE] -= step / max(1.0, abs(step[0]) / 0.05)  # alpha moves by at most 3 degrees a step
        if size < 1e-11:
            return True
    return False
