"""Checks a flight against one requirement, batch by batch. The result does not depend on the batch sizes."""

import math

import numpy as np
from numpy.typing import NDArray

from fcs.signals import ANSWERS, TELEMETRY, TIMINGS, is_law_signal, lookup
from plant_server.record.ring import Flag
from plant_server.record.rows import Rows
from plant_server.record.summary import Checked
from plant_server.scenario.requirements import Requirement
from plant_server.scenario.spec import Scenario

NOT_BEGUN, UNFINISHED = "the flight ended before its window", "the flight ended inside its window"

Values = NDArray[np.float64]


class Monitor:
    def __init__(self, requirement: Requirement, scenario: Scenario) -> None:
        window = requirement.window(scenario.rate_hz)
        self.requirement = requirement
        self.window = range(window.start, min(window.stop, scenario.ticks))
        self._rate_hz, self._measure = scenario.rate_hz, requirement.measure
        self._min = -math.inf if requirement.min is None else requirement.min
        self._max = math.inf if requirement.max is None else requirement.max
        self._lowest, self._highest = (math.inf, -1), (-math.inf, -1)  # each with its tick
        self._count, self._squares = 0, 0.0
        self._last_seen = self._last_outside = -1
        self._undefined_at: int | None = None

    def see(self, rows: Rows, values: Values, first_tick: int) -> None:
        """Process `rows`, which must overlap the window. `values` holds the signal for each row."""
        inside = slice(max(self.window.start - first_tick, 0), self.window.stop - first_tick)
        values = values[inside]
        ticks: range | NDArray[np.int64] = range(first_tick, first_tick + len(rows))[inside]
        low, high = values.argmin(), values.argmax()
        if math.isnan(values[low]):
            values, ticks = self._without_gaps(rows[inside], values)
            if not len(values):
                return
            low, high = values.argmin(), values.argmax()
        lowest, highest = float(values[low]), float(values[high])
        if lowest < self._lowest[0] or not self._count:
            self._lowest = lowest, int(ticks[low])
        if highest > self._highest[0] or not self._count:
            self._highest = highest, int(ticks[high])
        self._count += len(values)
        self._last_seen = int(ticks[-1])
        if self._measure == "rms":
            with np.errstate(over="ignore"):
                squares = values * values
                squares[0] += self._squares
                self._squares = float(squares.cumsum()[-1])  # unlike sum, it adds in the order of the ticks
        elif self._measure == "settling" and (lowest < self._min or highest > self._max):
            self._last_outside = int(ticks[np.flatnonzero((values < self._min) | (values > self._max))[-1]])

    def _without_gaps(self, rows: Rows, values: Values) -> tuple[Values, NDArray[np.int64]]:
        """Return the values and ticks without NaNs. A NaN where a value was due fails the requirement."""
        signal, missing = lookup(self.requirement.signal), np.isnan(values)
        undefined = missing & (not signal.rate and signal.name not in TIMINGS)
        if signal.source in ANSWERS + TELEMETRY or is_law_signal(signal.name):
            undefined &= rows["flags"] & (Flag.ANSWERED | Flag.WAITING) == Flag.ANSWERED
        if self._undefined_at is None and undefined.any():
            self._undefined_at = int(rows["tick"][undefined.argmax()])
        return values[~missing], rows["tick"][~missing]

    def result(self, ticks_flown: int) -> Checked:
        requirement, worst, tick, margin = self.requirement, math.nan, None, math.nan
        note: str | None
        if self._undefined_at is not None:
            tick, note = self._undefined_at, "it is not a number"
        elif not self._count:
            note = NOT_BEGUN if ticks_flown <= self.window.start else "it had no value"
        else:
            worst, tick, margin = self._figures()
            note = (
                None
                if math.isfinite(worst)
                else "it does not settle"
                if math.isnan(worst)
                else "it is infinite"
            )
            if not note and margin >= 0 and ticks_flown < self.window.stop:
                note = UNFINISHED
        return Checked(
            name=requirement.title,
            signal=requirement.signal,
            measure=self._measure,
            limit=requirement.limit_text(),
            unit=requirement.unit,
            passed=not note and margin >= 0,
            worst=worst if math.isfinite(worst) else None,
            at_s=None if tick is None else tick / self._rate_hz,
            margin=margin if math.isfinite(margin) else None,
            note=note,
        )

    def _figures(self) -> tuple[float, int, float]:
        """The worst value, its tick and its margin."""
        requirement, lowest, highest = self.requirement, self._lowest, self._highest
        if requirement.rms_max is not None:
            rms = math.sqrt(self._squares / self._count)
            return rms, (lowest if -lowest[0] > highest[0] else highest)[1], requirement.rms_max - rms
        if requirement.settle_s is not None:
            if self._last_outside == self._last_seen:
                return math.nan, self._last_seen, math.nan
            settled = max(self._last_outside + 1, self.window.start)
            taken_s = (settled - self.window.start) / self._rate_hz
            return taken_s, settled, requirement.settle_s - taken_s
        sides = [(*lowest, lowest[0] - self._min)] if requirement.min is not None else []
        sides += [(*highest, self._max - highest[0])] if requirement.max is not None else []
        return min(sides, key=lambda side: side[2])
