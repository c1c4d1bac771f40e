"""Oscillations that a scenario forces on a stable loop: by multisines, coarse sensors or repeated events."""

import math
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterator
from itertools import pairwise

from plant_server.record.rows import Rows
from plant_server.scenario.spec import Scenario
from plant_server.world.excitation import Broadband, Multisine
from plant_server.world.faults import SensorQuantise, SensorRate, tick_at

IN_STEP = 0.25  # cycles by which a forced train may drift from its forcing signal
RIPPLE = 10  # times the limit; a stable loop's ripple from stepped sensor readings stays under this
RIPPLE_CYCLES, RIPPLE_GROWTH = 96, math.log(4)  # such ripple never grows this much over this many cycles
STAIRS_IN_STEP = 0.05  # further drift, as a fraction of the cycles, since the quantiser's step rate varies
MAX_CYCLES_APART = 2  # the most cycles between events in a train that those events sustain
SAMPLES_PER_S, REMEMBERED_S = 50, 1200


class Staircase:
    """A quantised sensor, which steps each time that its state has moved by one step."""

    def __init__(self, fault: SensorQuantise, rate_hz: float) -> None:
        self._fault, self._every = fault, max(1, round(rate_hz / SAMPLES_PER_S))
        self._values: deque[float] = deque(maxlen=SAMPLES_PER_S * REMEMBERED_S)
        self._count = 0

    def see(self, rows: Rows, first_tick: int) -> None:
        values = rows[self._fault.signal][-first_tick % self._every :: self._every].tolist()
        self._values += values
        self._count = -(-(first_tick + len(rows)) // self._every)

    def paces(self, first: int, last: int, cycles: int) -> bool:
        """Return whether a train has one, two or three cycles for each step of the quantiser."""
        start, end = (tick // self._every - self._count for tick in (first, last))
        if -start > len(self._values):
            return False
        stairs = abs(self._values[end] - self._values[start]) / self._fault.step
        return any(abs(cycles - n * stairs) <= IN_STEP + STAIRS_IN_STEP * cycles for n in (1, 2, 3))


class Forcing:
    def __init__(self, scenario: Scenario) -> None:
        self._sensors: dict[tuple[str, float], Staircase] = {}
        self.follow(scenario)

    def follow(self, scenario: Scenario) -> None:
        """Collect the scenario's sources of forcing. Call this again whenever it is amended in flight."""
        rate_hz = scenario.rate_hz
        starts = set(_new_targets(scenario))
        self._periodic: list[tuple[range, float, int]] = []  # window, cycles per tick, highest harmonic
        self._stepped: list[range] = []
        self._staircases: list[tuple[range, Staircase]] = []
        for fault in scenario.faults + scenario.excitation:
            window = fault.window(rate_hz)
            starts.add(window.start)
            if isinstance(fault, Multisine | Broadband):
                self._periodic.append((window, 1 / (fault.period_s * rate_hz), fault.harmonics()[-1]))
            elif isinstance(fault, SensorRate):
                self._periodic.append((window, fault.rate_hz / rate_hz, 1))
                self._stepped.append(window)
            elif isinstance(fault, SensorQuantise):
                stairs = self._sensors.setdefault((fault.signal, fault.step), Staircase(fault, rate_hz))
                self._staircases.append((window, stairs))
                self._stepped.append(window)
        self._starts = sorted(starts)

    def see(self, rows: Rows, first_tick: int) -> None:
        for staircase in self._sensors.values():
            staircase.see(rows, first_tick)

    def explains(self, first: int, last: int, cycles: int, size: float, growth: float) -> bool:
        """Return whether the scenario forces this train. `size` is amplitude / limit; `growth` is the change
        in log amplitude."""

        def overlaps(window: range) -> bool:
            return first < window.stop and window.start < last

        diverges = cycles >= RIPPLE_CYCLES and growth >= RIPPLE_GROWTH
        if size < RIPPLE and not diverges and any(map(overlaps, self._stepped)):
            return True
        if any(overlaps(window) and stairs.paces(first, last, cycles) for window, stairs in self._staircases):
            return True
        for window, per_tick, highest in self._periodic:
            periods = per_tick * (last - first)
            harmonic = min(max(round(cycles / periods), 1), highest)
            if overlaps(window) and abs(cycles - harmonic * periods) <= IN_STEP:
                return True
        events = self._starts[bisect_left(self._starts, first) : bisect_right(self._starts, last)]
        longest_gap = max(later - earlier for earlier, later in pairwise([first, *events, last]))
        return len(events) >= cycles - 1 and longest_gap <= MAX_CYCLES_APART * (last - first) / cycles


def _new_targets(scenario: Scenario) -> Iterator[int]:
    """Yield the tick of each command that changes the speed or altitude target."""
    speed, altitude = before = scenario.start.velocity_ft_s, scenario.start.altitude_ft
    for command in scenario.commands:
        speed = command.velocity_ft_s or speed
        altitude = altitude if command.altitude_ft is None else command.altitude_ft
        if before != (before := (speed, altitude)):
            yield tick_at(command.at_s, scenario.rate_hz)
