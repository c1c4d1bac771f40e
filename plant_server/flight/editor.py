"""Makes a change to a flight in progress, by amending its scenario from a tick that is still to come."""

import dataclasses
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from fcs.errors import InputError
from fcs.tables import convert, to_plain
from plant_server.flight.driver import ENDED, Driver
from plant_server.flight.recorder import Recorder
from plant_server.flight.steering import Offer
from plant_server.record.events import Change
from plant_server.scenario import amending, checks
from plant_server.scenario.overrides import describe
from plant_server.scenario.plan import compile_stimuli
from plant_server.scenario.spec import MAX_ENTRIES, Command, Retune, Scenario
from plant_server.world.faults import AnyFault

LEAD_S = 0.004  # in real time, how far ahead a change is first scheduled


class Editor:
    """Applies live changes on the recorder's thread. `wait` pauses briefly and keeps the ring drained."""

    def __init__(self, driver: Driver, recorder: Recorder, wait: Callable[[], None]) -> None:
        self._driver, self._flight, self._recorder, self._wait = driver, driver.flight, recorder, wait
        self.earliest = self._flight.fork  # keeps changes and pauses in the order of their requests
        self._numbers = list(range(len(self._scenario.faults)))  # the number of each fault in the scenario
        self._next_number = len(self._numbers)

    @property
    def _scenario(self) -> Scenario:
        return self._driver.plan.scenario

    def faults(self) -> dict[int, AnyFault]:
        """Return the faults that have not ended, keyed by number."""
        numbered = zip(self._numbers, self._scenario.faults, strict=True)
        now, rate_hz = max(self.earliest, self._flight.tick), self._scenario.rate_hz
        return {number: fault for number, fault in numbered if now < fault.window(rate_hz).stop}

    def command(self, values: dict[str, Any]) -> int:
        command = self._entry("command", "commands", values, Command, "at_s")
        if command == Command():
            raise InputError(f"command: give {' or '.join(amending.TARGETS)}")
        tick = self._amend("command", lambda tick: amending.with_command(self._scenario, tick, command))
        return self._note(Change(tick=tick, action="command", values=values))

    def inject(self, values: dict[str, Any]) -> int:
        fault = self._entry("inject", "faults", values, AnyFault, "start_s")
        try:
            tick = self._amend("inject", lambda tick: amending.with_fault(self._scenario, tick, fault))
        except InputError as error:  # the fault is not in the list yet, so omit its index
            raise InputError(str(error).replace(f"faults[{len(self._numbers)}].", "")) from None
        self._numbers.append(self._next_number)
        self._next_number += 1
        self._note(Change(tick=tick, action="inject", values={"fault": self._numbers[-1]} | values))
        return self._numbers[-1]

    def end(self, number: int) -> int:
        if not (fault := self.faults().get(number)):
            raise InputError(f"end: no fault {number} acts now or later")
        index, faults = self._numbers.index(number), self._scenario.faults

        def without(tick: int) -> Scenario:
            try:
                left = amending.ended(fault, tick, self._scenario.rate_hz)
            except ValueError as error:
                raise InputError(f"end: {error}") from None
            return replace(self._scenario, faults=(*faults[:index], *left, *faults[index + 1 :]))

        tick = self._amend("end", without)
        if len(self._scenario.faults) < len(faults):
            del self._numbers[index]
        return self._note(
            Change(tick=tick, action="end", values={"fault": number, "kind": to_plain(fault)["kind"]})
        )

    def tune(self, values: dict[str, Any]) -> int:
        """Change the law's settings, and return the tick at which the controller applies them."""
        if self._driver.tunable is None:
            raise InputError(f"tune: {self._driver.law} has no setting that can change in flight")
        if not values:
            raise InputError("tune: name a setting")
        retune = self._entry("tune", "retunes", {"settings": values}, Retune, "at_s")
        if to_plain(retune)["settings"] != values:
            raise InputError("tune: a setting cannot be changed to None")
        while self._flight.tick < min(self.earliest, self._flight.steering.hold_at):
            self._wait_unless_over("tune")
        with self._holding_unless_paced():
            while self._flight.attended and not (self._driver.is_paced() or self._flight.steering.held):
                self._wait_unless_over("tune")
            tick = self._driver.tune(values, self._wait)
        if tick >= self._flight.ticks:
            raise InputError(f"tune: {ENDED}")
        self._adopt(amending.with_retune(self._scenario, tick, retune))
        return self._note(Change(tick=tick, action="tune", values=values))

    def _entry(self, action: str, key: str, values: dict[str, Any], kind: Any, time_key: str) -> Any:
        if time_key in values:
            raise InputError(
                f"{action}: {time_key}: a change acts at once; schedule a later one in the scenario"
            )
        if len(getattr(self._scenario, key)) >= MAX_ENTRIES:
            raise InputError(f"{action}: a flight can have at most {MAX_ENTRIES:,} {key}")
        return convert(values, kind, action)

    def _amend(self, action: str, amended: Callable[[int], Scenario]) -> int:
        """Amend the scenario and return the tick at which that acts. If the flight gets there first, retry
        later."""
        flight, plan, lead_s = self._flight, self._driver.plan, LEAD_S
        with self._holding_unless_paced():
            while True:
                began = time.monotonic()
                lead = math.ceil(lead_s * plan.scenario.rate_hz) if self._driver.is_paced() else 0
                tick = max(
                    self.earliest, flight.prepared + 1, min(flight.tick + lead, flight.steering.hold_at)
                )
                if tick >= flight.ticks or not flight.is_flying:
                    raise InputError(f"{action}: {ENDED}")
                checks.check(scenario := amended(tick), plan.vehicle, action)
                stimuli = compile_stimuli(scenario, action)
                flight.steering.propose(tick, stimuli, plan.stimuli)
                lead_s = 2 * max(lead_s, time.monotonic() - began)
                while self._is_pending():
                    self._wait_unless_over(action)
                if flight.steering.outcome == Offer.SETTLED:
                    self._adopt(scenario, stimuli=stimuli)
                    return tick

    def _is_pending(self) -> bool:
        self._driver.notify()
        return self._flight.steering.outcome == Offer.PENDING

    def _wait_unless_over(self, action: str) -> None:
        if self._driver.over or self._flight.stopped:
            raise InputError(f"{action}: {ENDED}")
        self._wait()

    @contextmanager
    def _holding_unless_paced(self) -> Iterator[None]:
        """Hold the flight within this context, unless it runs in real time."""
        wanted = self._flight.steering.hold_at
        if self._driver.mode == "realtime" or not self._driver.can_hold:
            yield
            return
        self._driver.hold(min(wanted, self.earliest))
        try:
            yield
        finally:
            self._driver.hold(wanted)

    def _adopt(self, scenario: Scenario, **more: Any) -> None:
        self._driver.plan = dataclasses.replace(self._driver.plan, scenario=scenario, **more)
        self._recorder.amend(scenario)

    def _note(self, change: Change) -> int:
        self.earliest = max(self.earliest, change.tick)
        self._driver.changes += 1
        change.text = f"{change.action} at {self._driver.when(change.tick)}: {describe(change.values)}"
        self._driver.events.append(change)
        return change.tick
