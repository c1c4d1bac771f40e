"""Feeds every tick of a flight to the oscillation and requirement checks, off the tick thread."""

import numpy as np

from fcs.signals import is_law_signal
from plant_server.record.rows import Columns, Rows
from plant_server.record.summary import Checked, Oscillation
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import Scenario
from plant_server.verdict import oscillation
from plant_server.verdict.forcing import Forcing
from plant_server.verdict.requirements import Monitor, Values


class Judge:
    def __init__(self, plan: Plan) -> None:
        scenario = plan.scenario
        self._forcing = forcing = Forcing(scenario)
        self._watches = [
            oscillation.Watch(*each, plan, forcing) for each in oscillation.limits(scenario).items()
        ]
        self._monitors = [Monitor(requirement, scenario) for requirement in scenario.requirements]
        self._rate_hz = scenario.rate_hz
        self._ticks = 0
        self._last_rows: Rows | None = None

    @property
    def latest(self) -> Columns | None:
        """The last tick, and the one before it if there was one."""
        return None if self._last_rows is None else Columns(self._last_rows, self._rate_hz)

    def amend(self, scenario: Scenario) -> None:
        self._forcing.follow(scenario)

    def see(self, rows: Rows) -> None:
        """Process the next rows. No tick may be left out."""
        before = None if self._last_rows is None else self._last_rows[-1:]
        columns = Columns(rows, self._rate_hz, before=before)
        values: dict[str, Values] = {}

        def signal(name: str) -> Values:
            if name not in values:
                undeclared = is_law_signal(name) and name not in (rows.dtype.fields or ())
                values[name] = (
                    np.full(len(rows), np.nan)
                    if undeclared
                    else np.ascontiguousarray(columns[name], np.float64)
                )
            return values[name]

        first, self._ticks = self._ticks, self._ticks + len(rows)
        self._forcing.see(rows, first)
        for watch in self._watches:
            watch.see(signal(watch.signal), first)
        for monitor in self._monitors:
            if monitor.window.start < self._ticks and first < monitor.window.stop:
                monitor.see(rows, signal(monitor.requirement.signal), first)
        # Copy the last rows, since the ring reuses its memory.
        copied = (b"" if before is None else before.tobytes()) + rows[-2:].tobytes()
        self._last_rows = np.frombuffer(copied, rows.dtype)[-2:]

    def oscillations(self) -> list[Oscillation]:
        return [found for watch in self._watches if (found := watch.result(self._ticks))]

    def requirements(self) -> list[Checked]:
        return [monitor.result(self._ticks) for monitor in self._monitors]
