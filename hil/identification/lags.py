"""Finds the columns of a log that are out of step with the others, and moves them."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy.interpolate import CubicSpline

from fcs.errors import InputError
from hil.identification import balances
from hil.identification.balances import SURE, Fit, rate_of
from hil.identification.records import ALPHA, DT_S, GAMMA, MODES, H, Q, Record, V, column
from plant_server.vehicle.trim import Array

PHI, ELEVATOR = "phi", "elevator_rad"
LEAST_S, LONGEST_S = 0.001, 0.06
ROUNDS = 6  # a long lag is estimated only roughly at first
MOST_UNEXPLAINED = 0.5
# Of the navigation's columns, which move slowly and so show only a longer lag:
LEAST_SLOW_S, LONGEST_SLOW_S, SOUGHT_S = 0.015, 0.25, 0.6
MOST_POINTS = 20_000

Terms = Callable[[Array], Sequence[Array]]


def align(records: Sequence[Record]) -> None:
    """The time that is kept is that of the middle one of pitch rate, alpha and the elevator."""
    lags_s = dict.fromkeys((V, GAMMA, H, ALPHA, Q, PHI, ELEVATOR), 0.0)
    as_logged = [record.points.copy() for record in records]

    def move(name: str, by_s: float, longest_s: float) -> None:
        before_s, lag_s = lags_s[name], lags_s[name] + by_s
        lags_s[name] = lag_s = lag_s if abs(lag_s) >= LEAST_S else 0.0
        if abs(lag_s) > longest_s:
            raise InputError(f"{records[0].path}: {name} is about {_lateness(lag_s)}; align its times")
        for record, logged in zip(records, as_logged, strict=True) if lag_s != before_s else ():
            times = DT_S * np.arange(len(logged))
            curve = CubicSpline(times, column(logged, name))
            column(record.points, name)[:] = curve((times + lag_s).clip(0, times[-1]))

    def align_fast_columns() -> None:
        for _ in range(ROUNDS):
            pitch, before = balances.fit(records, 0.04, _pitching), dict(lags_s)
            relative = {Q: 0.0, ALPHA: -_lag_s(attitude(records)), ELEVATOR: _lag_s(pitch)}
            middle_s = float(np.median([lags_s[name] + lag_s for name, lag_s in relative.items()]))
            feels_phi = abs(pitch.gains[2]) > 5 * SURE * pitch.errors[2]  # not if thrust has no moment
            relative[PHI] = _lag_s(pitch, 2) if feels_phi else relative[ELEVATOR]
            for name, lag_s in relative.items():
                move(name, lag_s - middle_s, LONGEST_S)
            if max(abs(lags_s[name] - before[name]) for name in before) < LEAST_S / 4:
                break

    align_fast_columns()
    longest = max(records, key=lambda record: len(record.points))
    for name, span_s, terms in ((V, 0.2, _accelerating), (GAMMA, 0.1, _turning), (H, 0.5, climbing)):
        move(name, _best_shift_s(longest, span_s, terms), LONGEST_SLOW_S)
    if lags_s[GAMMA]:  # it has misled the test of alpha
        align_fast_columns()
    records[0].notes.extend(
        f"{name} is {_lateness(lag_s)}, which is taken out" for name, lag_s in lags_s.items() if lag_s
    )


def attitude(records: Sequence[Record]) -> Fit:
    """The first gain should be 1."""
    return balances.fit(records, 0.1, lambda p: [column(p, ALPHA) + column(p, GAMMA), *_timed(column(p, Q))])


def _pitching(p: Array) -> list[Array]:
    alpha, pressure = column(p, ALPHA), (column(p, V) / column(p, V).mean()) ** 2
    drivers = [*_timed(column(p, ELEVATOR)), *_timed(column(p, PHI)), alpha, (alpha - alpha.mean()) ** 2]
    return [column(p, Q), *(pressure * rate for rate in (*drivers, *(column(p, name) for name in MODES)))]


def _accelerating(p: Array) -> list[Array]:
    return [*(column(p, name) for name in (V, PHI, ALPHA, GAMMA, ELEVATOR)), column(p, ELEVATOR) ** 2]


def _turning(p: Array) -> list[Array]:
    return [column(p, name) for name in (GAMMA, ALPHA, PHI, ELEVATOR, *MODES)]


def climbing(p: Array) -> list[Array]:
    return [column(p, H), column(p, V) * np.sin(column(p, GAMMA))]


def _timed(driver: Array) -> list[Array]:
    return [driver, rate_of(driver)]


def _lag_s(found: Fit, driver: int = 0) -> float:
    """How late a `_timed` driver is, or zero unless that is clear."""
    gain, rates_gain = found.gains[driver : driver + 2]
    is_clear = found.unexplained < MOST_UNEXPLAINED and abs(rates_gain) > SURE * found.errors[driver + 1]
    return float(rates_gain / gain) if is_clear else 0.0


def _best_shift_s(record: Record, span_s: float, terms: Terms) -> float:
    """How late the signal is, or zero unless a shift clearly helps its drivers to explain it."""
    signal, *drivers = terms(record.points[:MOST_POINTS])
    reach = round(SOUGHT_S / DT_S)
    spans = (len(signal) - 2 * reach) * DT_S / span_s
    if spans < 4 * len(drivers) + 10:
        return 0.0
    inner = [driver[reach:-reach] for driver in drivers]

    @cache
    def unexplained(rows: int) -> float:
        return balances.fit_columns([[np.roll(signal, -rows)[reach:-reach], *inner]], span_s).unexplained

    rough = min(range(-reach + 8, reach, 8), key=unexplained)
    best = min(range(rough - 7, rough + 8), key=unexplained)
    is_clear = unexplained(0) > unexplained(best) * (1.1 + SURE**2 / spans)
    return best * DT_S if is_clear and abs(best * DT_S) >= LEAST_SLOW_S else 0.0


def _lateness(lag_s: float) -> str:
    return f"{1e3 * abs(lag_s):.1f} ms {'late' if lag_s > 0 else 'early'}"
