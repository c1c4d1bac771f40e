"""Checks the stretches of one log against each other's columns, with no model of the vehicle.

h' = V sin(gamma), alpha' = Q - gamma', and each mode has its rate. A wrong unit is refused. A constant bias
or lag is taken out of the points.
"""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import CubicSpline

from fcs.errors import InputError
from hil.identification import balances, units
from hil.identification.balances import SURE, Fit, rate_of
from hil.identification.records import DT_S, RIGID, SIGNALS, Record, column
from plant_server.vehicle.trim import Array

V, GAMMA, H, ALPHA, Q = SIGNALS[:RIGID]
MODES = ("eta1", "eta2", "eta3")
GAIN_WITHIN = 0.05
LEAST_LAG_S, LONGEST_LAG_S = 0.001, 0.06
ROUNDS = 6  # a long lag is estimated only roughly at first
MOST_UNEXPLAINED = 0.5


def reconcile(records: Sequence[Record]) -> None:
    for name in SIGNALS[:RIGID]:
        if max(np.ptp(column(record.points, name)) for record in records) < 1e-9:
            raise InputError(f"{records[0].path}: {name} never changes, so it was not measured")
    _climb(records)
    _align(records)
    _pitch(records)
    for mode in MODES:
        _mode(records, mode)


def remove_bias(records: Sequence[Record], name: str, bias: float) -> None:
    for record in records:
        column(record.points, name)[:] -= bias
    records[0].notes.append(f"{name} has a bias of {bias:.2g}, which is taken out")


def _climb(records: Sequence[Record]) -> None:
    found = balances.fit(records, 0.5, lambda p: (column(p, H), column(p, V) * np.sin(column(p, GAMMA))))
    gain = found.gains[0]
    _refuse_gain(
        records, found, f"{H} does not change as {V} and {GAMMA} say", {V: gain, GAMMA: gain, H: 1 / gain}
    )
    drift = balances.fit(
        records, 1.0, lambda p: (column(p, H) - _integral(column(p, V) * np.sin(column(p, GAMMA))),)
    )
    if abs(drift.gains[0]) > SURE * drift.errors[0] + 0.05:
        remove_bias(records, GAMMA, -drift.gains[0] / column(records[0].points, V).mean())


def _pitch(records: Sequence[Record]) -> None:
    found = _attitude(records)
    gain = found.gains[0]
    _refuse_gain(records, found, f"{ALPHA} and {GAMMA} do not change as {Q} says", {Q: gain, ALPHA: 1 / gain})
    drift = balances.fit(
        records, 1.0, lambda p: (column(p, ALPHA) + column(p, GAMMA) - _integral(column(p, Q)),)
    )
    if abs(drift.gains[0]) > SURE * drift.errors[0] + 1e-5:
        remove_bias(records, Q, -drift.gains[0])


def _mode(records: Sequence[Record], mode: str) -> None:
    rate = f"{mode}_rate"
    if all(np.ptp(column(record.points, name)) < 1e-12 for record in records for name in (mode, rate)):
        return  # a rigid vehicle
    for record in records:  # the signal may be lost for only a part of the record
        moves, should = (
            np.ptp(column(record.points, name)[: len(record.points) // 100 * 100].reshape(-1, 100), axis=1)
            for name in (mode, rate)
        )
        if (stuck := (moves < 1e-9 * should) & (should > 0.1 * should.max())).any():
            raise InputError(
                f"{record.path}: {mode} is stuck while {rate} moves, "
                f"{stuck.argmax() * 100 * DT_S:g} s into a stretch"
            )
    found = balances.fit(
        records, 0.02, lambda p: (column(p, mode), column(p, rate), rate_of(column(p, rate)))
    )
    if found.differs(0, 1, 4 * GAIN_WITHIN):
        raise InputError(
            f"{records[0].path}: {mode} changes {found.gains[0]:.3g} times as fast as {rate} says"
        )


def _attitude(records: Sequence[Record]) -> Fit:
    return balances.fit(
        records, 0.1, lambda p: (column(p, ALPHA) + column(p, GAMMA), column(p, Q), rate_of(column(p, Q)))
    )


def _refuse_gain(records: Sequence[Record], found: Fit, what: str, factors: dict[str, float]) -> None:
    """`factors` are what each suspect would have to be multiplied by."""
    if found.differs(0, 1, GAIN_WITHIN, sure=3):  # a wrong gain here goes straight into the slope of lift
        within = min(0.02 + 2 * found.errors[0] / abs(found.gains[0]), 0.1)
        raise InputError(
            f"{records[0].path}: {what}, but {found.gains[0]:.3g} times as fast, so check their units "
            f"and signs{units.guess(factors, within)}"
        )


def _align(records: Sequence[Record]) -> None:
    """Of pitch rate, alpha and the actuators, one that is out of step with the other two is moved."""

    def pitching(p: Array) -> list[Array]:
        alpha, elevator = column(p, ALPHA), column(p, "elevator_rad")
        others = [alpha, (alpha - alpha.mean()) ** 2, *(column(p, name) for name in ("phi", *MODES))]
        pressure = (column(p, V) / column(p, V).mean()) ** 2
        return [column(p, Q), *(pressure * rate for rate in (elevator, rate_of(elevator), *others))]

    def lag_of(found: Fit) -> float:
        is_clear = found.unexplained < MOST_UNEXPLAINED and abs(found.gains[1]) > SURE * found.errors[1]
        return float(found.gains[1] / found.gains[0]) if is_clear else 0.0

    groups, total = ((Q,), (ALPHA,), ("elevator_rad", "phi")), np.zeros(3)
    as_logged = [record.points.copy() for record in records]

    def move() -> None:
        if np.abs(total).max() > LONGEST_LAG_S:
            name, lag_s = groups[np.abs(total).argmax()][0], total[np.abs(total).argmax()]
            raise InputError(f"{records[0].path}: {name} is about {_lateness(lag_s)}; align its times")
        for record, logged in zip(records, as_logged, strict=True):
            times = DT_S * np.arange(len(logged))
            for names, lag_s in zip(groups, total, strict=True):
                for name in names:
                    curve = CubicSpline(times, column(logged, name))
                    column(record.points, name)[:] = curve((times + lag_s).clip(0, times[-1]))

    for _ in range(ROUNDS):
        before = total.copy()
        total[1] -= lag_of(_attitude(records))
        move()
        total[2] += lag_of(balances.fit(records, 0.04, pitching))
        total -= np.median(total)
        total[np.abs(total) < LEAST_LAG_S] = 0
        move()
        if np.abs(total - before).max() < LEAST_LAG_S / 4:
            break
    for names, lag_s in zip(groups, total, strict=True):
        if lag_s:
            records[0].notes.append(
                f"{names[0]} is {_lateness(lag_s)}, so {' and '.join(names)} moved by that"
            )


def _lateness(lag_s: float) -> str:
    return f"{1e3 * abs(lag_s):.1f} ms {'late' if lag_s > 0 else 'early'}"


def _integral(rate: Array) -> Array:
    return np.asarray(DT_S * (np.cumsum(rate) - rate / 2))
