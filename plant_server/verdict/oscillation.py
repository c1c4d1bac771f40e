"""Growing oscillations and limit cycles that are the loop's own, and not forced by the scenario."""

import math

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from plant_server.record.summary import Oscillation
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import OscillationLimits, Scenario
from plant_server.verdict.cycles import CycleFinder
from plant_server.verdict.forcing import Forcing

GROWING = 0.1  # the change in log amplitude, over the latest window, above which a train is growing


def limits(scenario: Scenario) -> dict[str, float]:
    """Return the amplitude limit of each signal that is checked."""
    chosen = scenario.limits.oscillation
    by_signal = asdict(OscillationLimits() if chosen is True else chosen) if chosen else {}
    return {signal: limit for signal, limit in by_signal.items() if limit < math.inf}


class Watch:
    """Keeps the first oscillation of one signal, for as long as it lasts."""

    def __init__(self, signal: str, limit: float, plan: Plan, forcing: Forcing) -> None:
        self.signal = signal
        self._found: Oscillation | None = None
        self._current_until = 0  # a continuing train will be reported again by this tick
        self._limit, self._rate_hz, self._forcing = limit, plan.scenario.rate_hz, forcing
        phi_per_s, elevator_rad_s = plan.vehicle.actuators.rate_limits()
        rate_limit = {"phi": phi_per_s, "elevator_deg": math.degrees(elevator_rad_s)}.get(signal, math.inf)
        # The mean speed of a sine that just reaches the rate limit.
        self._finder = CycleFinder(limit, 2 / math.pi * rate_limit / self._rate_hz, self._note)

    def see(self, values: NDArray[np.float64], first_tick: int) -> None:
        self._finder.see(values, first_tick)

    def result(self, ticks_flown: int) -> Oscillation | None:
        """Return the oscillation found. One under its limit counts only if still growing at the end."""
        found = self._found
        return (
            found if found and (found.amplitude > self._limit or ticks_flown <= self._current_until) else None
        )

    def _note(self, first: int, last: int, cycles: int, amplitude: float, growth: float) -> None:
        start_s, end_s, before = first / self._rate_hz, last / self._rate_hz, self._found
        if before and start_s > before.end_s:
            if before.amplitude > self._limit:
                return
            before = None
        if self._forcing.explains(first, last, cycles, amplitude / self._limit, growth):
            return
        self._current_until = last + (last - first) * (cycles // 8 + 3) // cycles
        frequency_hz = cycles / (end_s - start_s)
        if before:
            start_s, amplitude = min(start_s, before.start_s), max(amplitude, before.amplitude)
        self._found = Oscillation(self.signal, growth > GROWING, frequency_hz, start_s, end_s, amplitude)
