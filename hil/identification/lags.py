"""Finds the columns of a log that lead or lag the others, and shifts them into line."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial

import numpy as np
from scipy.interpolate import CubicSpline

from fcs.errors import InputError
from hil.identification import balances
from hil.identification.balances import SURE, Fit, rate_of
from hil.identification.records import ALPHA, DT_S, GAMMA, MODES, H, Q, Stretch, V, column
from plant_server.vehicle.trim import Array

PHI, ELEVATOR = "phi", "elevator_rad"
ALL_MODES = "every mode"
GROUPS: dict[str, tuple[str, ...]] = {name: (name,) for name in (V, GAMMA, H, ALPHA, Q, PHI, ELEVATOR)}
GROUPS[ALL_MODES] = tuple(name for mode in MODES for name in (mode, f"{mode}_rate"))
LEAST_S, ROUGH_S, LONGEST_S = 0.001, 0.005, 0.06
ROUNDS, LONGEST_STEP_S = 16, 0.012  # the estimate is of first order, so it overshoots a long lag
MOST_UNEXPLAINED = 0.5
# Speed, gamma and altitude move slowly, so only a longer lag can be detected in them.
LEAST_SLOW_S, LONGEST_SLOW_S, SOUGHT_S = 0.015, 0.25, 0.6
MOST_POINTS = 20_000
FEWEST_SPANS = 20  # in addition to one for each fitted driver

Terms = Callable[[Array], Sequence[Array]]


def align(records: Sequence[Stretch]) -> None:
    columns = _Columns(records)
    columns.align_fast_ones()
    longest = max(records, key=lambda record: len(record.points))
    for name, span_s, terms in ((V, 0.2, _accelerating), (GAMMA, 0.1, _turning), (H, 0.5, climbing)):
        columns.move(name, _best_shift_s(longest, span_s, terms))
        columns.refuse_beyond(LONGEST_SLOW_S, [name])
    if columns.lags_s[GAMMA]:  # gamma's lag has distorted the estimate of alpha's
        columns.align_fast_ones()
    records[0].notes.extend(
        f"{name} is {_lateness(lag_s)}, which is taken out" for name, lag_s in columns.lags_s.items() if lag_s
    )


class _Columns:
    """Shifts columns in time, always from the logged values so that interpolation errors do not add up."""

    def __init__(self, records: Sequence[Stretch]) -> None:
        self._records = records
        self._as_logged = [record.points.copy() for record in records]
        self.lags_s = dict.fromkeys(GROUPS, 0.0)

    def move(self, group: str, by_s: float) -> None:
        lag_s = self.lags_s[group] + by_s if abs(self.lags_s[group] + by_s) >= LEAST_S else 0.0
        if lag_s == self.lags_s[group]:
            return
        self.lags_s[group] = lag_s
        for record, logged in zip(self._records, self._as_logged, strict=True):
            times = DT_S * np.arange(len(logged))
            for name in GROUPS[group]:
                curve = CubicSpline(times, column(logged, name))
                column(record.points, name)[:] = curve((times + lag_s).clip(0, times[-1]))

    def align_fast_ones(self) -> None:
        """Align pitch rate, alpha, the elevator, phi and the modes.

        Leaving phi aside, the second earliest of them is the time reference.
        """
        for rough in (True, False):
            for _ in range(ROUNDS):
                before, relative = dict(self.lags_s), _behind_pitch_rate(self._records, rough=rough)
                kept_s = sorted(before[name] + lag_s for name, lag_s in relative.items() if name != PHI)[1]
                for name, lag_s in relative.items():
                    self.move(name, lag_s - kept_s)
                if max(abs(self.lags_s[name] - before[name]) for name in before) < LEAST_S / 4:
                    break
            for name in [name for name in relative if rough and abs(self.lags_s[name]) < ROUGH_S]:
                self.move(name, -self.lags_s[name])
        self.refuse_beyond(LONGEST_S, relative)

    def refuse_beyond(self, longest_s: float, groups: Iterable[str]) -> None:
        name = max(groups, key=lambda group: abs(self.lags_s[group]))
        if abs(lag_s := self.lags_s[name]) > longest_s + LEAST_S:
            raise InputError(
                f"{self._records[0].path}: {name} seems to be {_lateness(lag_s)} or more, and at most "
                f"{1e3 * longest_s:.0f} ms can be taken out; align its times"
            )


def _behind_pitch_rate(records: Sequence[Stretch], *, rough: bool) -> dict[str, float]:
    """Estimate how far each fast column lags the pitch rate, as one step of an iteration.

    Small effects can mimic a long lag, so `rough` leaves them out.
    """
    pitching = partial(_pitching, small_effects=() if rough else (Q, *MODES))
    pitch, by_elevator, by_phi = balances.fit(records, 0.04, pitching), 0, 2
    found = {Q: 0.0, ALPHA: -_lag_s(attitude(records)), ELEVATOR: _lag_s(pitch, by_elevator)}
    # If thrust has hardly any moment, phi's lag cannot be seen, so assume that it is the elevator's.
    feels_phi = abs(pitch.gains[by_phi]) > 20 * pitch.errors[by_phi]
    found[PHI] = _lag_s(pitch, by_phi) if feels_phi else found[ELEVATOR]
    if np.ptp(column(records[0].points, MODES[0])):
        found[ALL_MODES] = found[ELEVATOR] - _lag_s(balances.fit(records, 0.02, _bending))
    return found


def attitude(records: Sequence[Stretch]) -> Fit:
    """Fit alpha + gamma to the integral of pitch rate. The first gain should be 1."""
    return balances.fit(records, 0.1, lambda p: [column(p, ALPHA) + column(p, GAMMA), *_timed(column(p, Q))])


def _pitching(p: Array, small_effects: Sequence[str]) -> list[Array]:
    """Return pitch rate and its drivers. The elevator and phi come first, each followed by its rate."""
    alpha, pressure = column(p, ALPHA), (column(p, V) / column(p, V).mean()) ** 2
    drivers = [*_timed(column(p, ELEVATOR)), *_timed(column(p, PHI)), alpha, (alpha - alpha.mean()) ** 2]
    return [
        column(p, Q),
        *(pressure * rate for rate in (*drivers, *(column(p, name) for name in small_effects))),
    ]


def _bending(p: Array) -> list[Array]:
    mode, rate = (column(p, name) for name in GROUPS[ALL_MODES][:2])
    return [rate, *_timed(column(p, ELEVATOR)), column(p, ALPHA), mode, rate]


def _accelerating(p: Array) -> list[Array]:
    return [*(column(p, name) for name in (V, PHI, ALPHA, GAMMA, ELEVATOR)), column(p, ELEVATOR) ** 2]


def _turning(p: Array) -> list[Array]:
    return [column(p, name) for name in (GAMMA, ALPHA, PHI, ELEVATOR, *MODES)]


def climbing(p: Array) -> list[Array]:
    return [column(p, H), column(p, V) * np.sin(column(p, GAMMA))]


def _timed(driver: Array) -> list[Array]:
    return [driver, rate_of(driver)]


def _lag_s(found: Fit, driver: int = 0) -> float:
    """Return the lag of a `_timed` driver, or zero if the fit does not show it clearly."""
    gain, rates_gain = found.gains[driver : driver + 2]
    is_clear = found.unexplained < MOST_UNEXPLAINED and abs(rates_gain) > SURE * found.errors[driver + 1]
    return float(np.clip(rates_gain / gain, -LONGEST_STEP_S, LONGEST_STEP_S)) if is_clear else 0.0


def _best_shift_s(record: Stretch, span_s: float, terms: Terms) -> float:
    """Return the signal's lag, or zero if no shift clearly improves the fit to its drivers."""
    signal, *drivers = terms(record.points[:MOST_POINTS])
    reach = round(SOUGHT_S / DT_S)
    spans = (len(signal) - 2 * reach) * DT_S / span_s
    if spans < len(drivers) + FEWEST_SPANS:
        return 0.0
    inner = [driver[reach:-reach] for driver in drivers]

    @cache
    def unexplained(rows: int) -> float:
        return balances.fit_columns([[np.roll(signal, -rows)[reach:-reach], *inner]], span_s).unexplained

    rough = min(range(-reach + 8, reach, 8), key=unexplained)
    best = min(range(rough - 7, rough + 8), key=unexplained)
    # The improvement must be 10% plus twice what chance gives, since the best of many shifts was picked.
    is_clear = unexplained(0) > unexplained(best) * (1.1 + 2 * SURE**2 / spans)
    return best * DT_S if is_clear and abs(best * DT_S) >= LEAST_SLOW_S else 0.0


def _lateness(lag_s: float) -> str:
    return f"{1e3 * abs(lag_s):.1f} ms {'late' if lag_s > 0 else 'early'}"
