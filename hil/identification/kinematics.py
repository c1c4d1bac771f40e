"""Checks that a log's columns agree with one another, with no model of the vehicle.

The relations are h' = V sin(gamma), alpha' = Q - gamma', and each mode's derivative being its rate. A wrong
unit is refused. A constant bias or lag is removed from the points.
"""

from collections.abc import Sequence

import numpy as np

from fcs.errors import InputError
from hil.identification import balances, lags, units
from hil.identification.balances import SURE, Fit, rate_of
from hil.identification.records import ALPHA, DT_S, GAMMA, MODES, RIGID, SIGNALS, H, Q, Stretch, V, column
from plant_server.vehicle.trim import Array

GAIN_WITHIN, MODE_GAIN_WITHIN = 0.04, 0.2


def reconcile(records: Sequence[Stretch]) -> None:
    for name in SIGNALS[:RIGID]:
        if max(np.ptp(column(record.points, name)) for record in records) < 1e-9:
            raise InputError(f"{records[0].path}: {name} never changes, so it was not measured")
    # Check loosely first, since a wrong unit would look like a lag. Check tightly once the lags are removed,
    # since a lag looks like a slightly wrong gain.
    _climb(records, 0.2)
    lags.align(records)
    _climb(records, GAIN_WITHIN)
    _remove_drift(records)
    _pitch(records)
    for mode in MODES:
        _mode(records, mode)


def remove_bias(records: Sequence[Stretch], name: str, bias: float) -> None:
    for record in records:
        column(record.points, name)[:] -= bias
    records[0].notes.append(f"{name} has a bias of {bias:.2g}, which is taken out")


def _climb(records: Sequence[Stretch], within: float) -> None:
    span_s = 1.0 if DT_S * max(len(record.points) for record in records) > 15 else 0.5  # gamma moves slowly
    found = balances.fit(records, span_s, lags.climbing)
    gain = found.gains[0]
    suspects = {V: gain, GAMMA: gain, H: 1 / gain}
    _refuse_gain(records, found, f"{H} does not change as {V} and {GAMMA} say", suspects, within)


def _remove_drift(records: Sequence[Stretch]) -> None:
    drift = balances.fit(
        records, 1.0, lambda p: (column(p, H) - _integral(column(p, V) * np.sin(column(p, GAMMA))),)
    )
    if abs(drift.gains[0]) > SURE * drift.errors[0] + 0.05:
        remove_bias(records, GAMMA, -drift.gains[0] / column(records[0].points, V).mean())


def _pitch(records: Sequence[Stretch]) -> None:
    found = lags.attitude(records)
    gain = found.gains[0]
    _refuse_gain(records, found, f"{ALPHA} and {GAMMA} do not change as {Q} says", {Q: gain, ALPHA: 1 / gain})
    drift = balances.fit(
        records, 1.0, lambda p: (column(p, ALPHA) + column(p, GAMMA) - _integral(column(p, Q)),)
    )
    if abs(drift.gains[0]) > SURE * drift.errors[0] + 1e-5:
        remove_bias(records, Q, -drift.gains[0])


def _mode(records: Sequence[Stretch], mode: str) -> None:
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
    if found.differs(0, 1, MODE_GAIN_WITHIN):
        raise InputError(
            f"{records[0].path}: {mode} changes {found.gains[0]:.3g} times as fast as {rate} says"
        )


def _refuse_gain(
    records: Sequence[Stretch], found: Fit, what: str, factors: dict[str, float], allowed: float = GAIN_WITHIN
) -> None:
    """Refuse a gain other than 1. `factors` gives the correction that each suspect column would need."""
    if found.differs(0, 1, allowed, sure=3):  # a wrong gain here goes straight into the slope of lift
        within = min(0.02 + 2 * found.errors[0] / abs(found.gains[0]), 0.1)
        raise InputError(
            f"{records[0].path}: {what}, but {found.gains[0]:.3g} times as fast, so check their units "
            f"and signs{units.guess(factors, within)}"
        )


def _integral(rate: Array) -> Array:
    return np.asarray(DT_S * (np.cumsum(rate) - rate / 2))
