"""Checks a record against what is given of the vehicle.

The networks would absorb a wrong mass or wrong units without a trace. The first bending mode cannot:
its equation is given, and depends on fuel and dynamic pressure.
"""

import numpy as np

from fcs.errors import InputError
from hil.identification.coverage import SMOOTHING
from hil.identification.records import DT_S, SIGNALS, Record
from plant_server.vehicle.dynamics import Dynamics
from plant_server.vehicle.spec import Vehicle
from plant_server.vehicle.trim import Array

ETA, RATE, FUEL = (SIGNALS.index(name) for name in ("eta1", "eta1_rate", "fuel"))
LARGEST_MISFIT = 0.25  # of the mode's restoring force
FUEL_TOLERANCE = 0.05


def check(record: Record, vehicle: Vehicle, *, fuel_is_guessed: bool) -> None:
    for name in ("velocity_ft_s", "altitude_ft"):
        typical, (low, _) = np.median(record.points[:, SIGNALS.index(name)]), vehicle.envelope.bounds()[name]
        if typical < low / 2:
            raise InputError(
                f"{record.path}: {name} is about {typical:.0f}, and the envelope starts at {low:g}; "
                "is it in feet?"
            )
    dynamics = Dynamics(vehicle, 0)
    stated = _misfit(dynamics, record.points)
    restoring = vehicle.fuel.mode1_rad_s[0] ** 2 * np.sqrt(np.mean(record.points[:, ETA] ** 2))
    if stated > LARGEST_MISFIT * restoring:
        raise InputError(
            f"{record.path}: eta1 does not follow the vehicle's first mode; check the mode columns "
            "and the vehicle"
        )
    if fuel_is_guessed and record.assumed_fuel is not None:
        levels = np.linspace(vehicle.fuel.level[0], vehicle.fuel.level[-1], 51)
        misfits = [_misfit(dynamics, np.insert(record.points[:, :FUEL], FUEL, one, axis=1)) for one in levels]
        best = levels[np.argmin(misfits)]
        if abs(best - record.assumed_fuel) > FUEL_TOLERANCE:
            raise InputError(
                f"{record.path}: has no fuel column, and its first mode suggests a level of {best:.2f}, "
                f"not {record.assumed_fuel:g}; give --fuel, or add the column"
            )


def _misfit(dynamics: Dynamics, points: Array) -> float:
    """The RMS by which the mode's acceleration differs from its equation."""
    errors = np.gradient(points[:, RATE], DT_S) - dynamics.derivatives(points)[:, RATE]
    return float(np.sqrt(np.mean(np.convolve(errors, np.full(SMOOTHING, 1 / SMOOTHING), "valid") ** 2)))
