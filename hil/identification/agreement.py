"""Checks a log against what is given of the vehicle.

The networks would absorb a wrong mass, speed or bias without a trace. The bending modes cannot: their
equations are given, and depend on fuel, dynamic pressure, alpha and the elevator.
"""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import asdict, replace

from fcs.errors import InputError
from hil.identification import balances, kinematics, units
from hil.identification.balances import SURE
from hil.identification.records import DT_S, MODES, SIGNALS, Stretch, column
from plant_server.vehicle.dynamics import Dynamics
from plant_server.vehicle.spec import Vehicle
from plant_server.vehicle.trim import Array

RATES = [SIGNALS.index(f"{mode}_rate") for mode in MODES]
LARGEST_MISFIT = 0.25  # of the first mode's motion
PRESSURE_WITHIN, FUEL_WITHIN = 0.05, 0.05
LEAST_BIAS_RAD = 5e-4


def given_vehicle(named: Vehicle | None, default: Vehicle, records: Sequence[Stretch]) -> Vehicle:
    """Return the vehicle that the user named, or else the one in the records, or else the default.

    Every record that holds its vehicle must agree with it.
    """
    flown = [(record.path, record.vehicle) for record in records if record.vehicle]
    given = named or (flown[0][1] if flown else default)
    for path, vehicle in flown:
        for key in ("geometry", "environment", "fuel"):
            ours, theirs = asdict(getattr(given, key)), asdict(getattr(vehicle, key))
            for name in (name for name in ours if ours[name] != theirs[name]):
                other = "the given vehicle" if named else f"that of {flown[0][0]}"
                raise InputError(f"{path}: {key}.{name}: it flew another vehicle than {other}")
    return given


def check_envelope(records: Sequence[Stretch], vehicle: Vehicle) -> None:
    for name in ("velocity_ft_s", "altitude_ft"):
        typical, (low, _) = np.median(column(records[0].points, name)), vehicle.envelope.bounds()[name]
        if typical < low / 2:
            raise InputError(
                f"{records[0].path}: {name} is about {typical:.0f}, and the envelope starts at {low:g}; "
                f"is it in feet? --columns can give its unit as one of {', '.join(units.units_of(name))}"
            )


def reconcile(records: Sequence[Stretch], vehicle: Vehicle, *, fuel_is_given: bool) -> None:
    """Check one log's stretches against the vehicle's modes, and remove any bias that the modes reveal."""
    path, points = records[0].path, np.concatenate([record.points for record in records])
    forced = Dynamics(vehicle, 0)
    unforced = Dynamics(replace(vehicle, geometry=replace(vehicle.geometry, area_ft2=0.0)), 0)

    def terms(points: Array) -> list[Array]:
        restoring = unforced.derivatives(points)[:, RATES[0]]
        return [points[:, RATES[0]], restoring, forced.derivatives(points)[:, RATES[0]] - restoring]

    _, restoring, force = terms(points)
    if not force.any() and not np.ptp(restoring):
        if not (fuel_is_given or records[0].has_fuel) and np.ptp(vehicle.fuel.mass_slug):
            raise InputError(
                f"{path}: it has no column fuel, and no bending mode that would show the vehicle's mass; "
                "give the level with --fuel"
            )
        records[0].notes.append(
            "its modes do not move, so nothing has checked its fuel level, its dynamic pressure, "
            "the bias of alpha, or the scale, sign and bias of the elevator"
        )
        return
    found = balances.fit(records, 4 * DT_S, terms)
    if not np.ptp(restoring) or found.unexplained > LARGEST_MISFIT or found.gains[0] <= 0:
        raise InputError(
            f"{path}: eta1 does not follow the vehicle's first mode; check the mode columns and the vehicle"
        )
    if force.any() and found.differs(1, 1, PRESSURE_WITHIN):
        raise InputError(
            f"{path}: eta1 feels {found.gains[1]:.3g} times the force that the vehicle gives it, so check "
            "velocity_ft_s, altitude_ft, alpha_rad, elevator_rad and the modes for a wrong scale or a lag"
            + units.guess({"velocity_ft_s": np.sqrt(abs(found.gains[1]))}, 0.01)
        )
    _check_fuel(records[0], float(column(points, "fuel").mean()), vehicle, found)
    _remove_bias(records, points, forced, vehicle)


def _check_fuel(record: Stretch, fuel: float, vehicle: Vehicle, found: balances.Fit) -> None:
    def stiffness(level: float | Array) -> Array:
        return np.asarray(np.interp(level, vehicle.fuel.level, vehicle.fuel.mode1_rad_s) ** 2)

    near = stiffness(np.array([fuel - FUEL_WITHIN, fuel, fuel + FUEL_WITHIN])) / stiffness(fuel)
    if not found.differs(0, 1, np.abs(near - 1).max() or 0.02):
        return
    levels = np.linspace(vehicle.fuel.level[0], vehicle.fuel.level[-1], 51)
    misses = np.abs(stiffness(levels) / stiffness(fuel) - found.gains[0])
    if misses.min() > 0.02 + SURE * found.errors[0]:
        measured = np.sqrt(found.gains[0] * stiffness(fuel))
        raise InputError(
            f"{record.path}: eta1 swings at {measured:.3g} rad/s, which fuel.mode1_rad_s never does"
        )
    remedy = "check the column fuel" if record.has_fuel else "give that with --fuel, or add a column fuel"
    raise InputError(
        f"{record.path}: its first mode suggests a fuel level of {levels[misses.argmin()]:.2f}, "
        f"not {fuel:.3g}; {remedy}"
    )


def _remove_bias(records: Sequence[Stretch], points: Array, dynamics: Dynamics, vehicle: Vehicle) -> None:
    """Remove a bias of alpha or the elevator, if it alone explains the imbalance of all three modes."""
    stiffness = (
        np.array([vehicle.fuel.mode1_rad_s[0], vehicle.fuel.mode2_rad_s[0], vehicle.fuel.mode3_rad_s[0]]) ** 2
    )
    gained = sum(record.points[-1, RATES] - record.points[0, RATES] for record in records) / (
        DT_S * len(points)
    )

    def imbalance(points: Array) -> Array:
        return np.asarray((dynamics.derivatives(points)[:, RATES].mean(0) - gained) / stiffness)

    off = imbalance(points)
    for name in ("alpha_rad", "elevator_rad"):
        slope = (imbalance(points + 1e-3 * (np.array(SIGNALS) == name)) - off) / 1e-3
        bias = float(slope @ off / (slope @ slope or 1))
        if abs(bias) > LEAST_BIAS_RAD and np.linalg.norm(off - bias * slope) < 0.03 * np.linalg.norm(off):
            kinematics.remove_bias(records, name, bias)
            return
