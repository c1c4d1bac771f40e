"""The `inprocess` mode."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from fcs import __version__
from fcs.errors import InputError
from fcs.laws.catalogue import Controller
from fcs.laws.spec import cause_of, traceback_of
from fcs.link.handshake import PROTOCOL, Hello, Mode
from fcs.loop.pilot import Pilot, engage
from fcs.tables import is_law_file
from hil.flying import joined
from hil.flying.prepare import Setup
from hil.flying.stick import Stick
from plant_server.flight.conduct import Conductor
from plant_server.flight.driver import ENDED, Driver, summarise
from plant_server.flight.flight import Flight
from plant_server.flight.recorder import Recorder
from plant_server.flight.requests import Controls
from plant_server.record import run_folder
from plant_server.record.events import Observer
from plant_server.record.reading import Record, open_record
from plant_server.record.rows import Columns
from plant_server.record.sinks import MemorySink
from plant_server.record.summary import Summary
from plant_server.scenario.plan import Plan

SPAN = 2048  # ticks flown between two drains; the ring holds more
RESTING_S = 0.05


def make_pilot(controller: Controller, plan: Plan, mode: Mode, flight: Flight) -> Pilot:
    """Create the pilot for a session that starts at the current tick, and schedule the scenario's retunes."""
    pilot = engage(controller, plan.welcome(0, mode, flight.tick, flight.actuators))
    for tick, settings in plan.scenario.retune_schedule:
        pilot.schedule(tick, settings)
    return pilot


class InProcess(Driver):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup.plan, "inprocess")
        self._controller = setup.controller
        self.law = setup.controller.law
        # A Python law is slower to fill the ring, and each drain takes the GIL from it.
        self.drain_every_s = 0.0005 if self._controller.spec.built_in or is_law_file(self.law) else 0.008
        self._notified = threading.Event()
        self._tunings: deque[tuple[dict[str, Any], Future[int]]] = deque()

    def run(self, drain: Callable[[], object] | None = None) -> None:
        """With `drain`, stop now and then to empty the ring on this thread."""
        flight, hello, more = self.flight, self._controller.hello(), True
        while more:
            pilot = make_pilot(self._controller, self.plan, self.mode, flight)
            flight.open_session(0, hello.signals)
            self.announce_session(hello)
            self.engaged = True
            with closing(pilot.law):
                while more := joined.fly(flight, pilot, flight.tick + SPAN if drain else flight.ticks):
                    if flight.restart_due and not flight.holds():
                        break
                    drain() if drain else self._rest(pilot)
        if error := pilot.law.error:
            self.announce_failure(cause_of(error), traceback_of(error))

    def _rest(self, pilot: Pilot) -> None:
        """Wait briefly if the flight is paused, and apply queued retunes.

        Only this thread may run law code.
        """
        if self.flight.holds():
            self._notified.wait(RESTING_S)
            self._notified.clear()
        while self._tunings:
            settings, outcome = self._tunings.popleft()
            try:
                pilot.tune(settings)
                outcome.set_result(pilot.next_tick)
            except InputError as error:
                outcome.set_exception(error)

    def tune(self, settings: dict[str, Any], wait: Callable[[], None]) -> int:
        self._tunings.append((settings, outcome := Future[int]()))
        self.notify()
        while not outcome.done():
            if self.over or self.flight.stopped:
                raise InputError(f"tune: {ENDED}")
            wait()
        return outcome.result()

    def notify(self) -> None:
        self._notified.set()


class ByCaller(Driver):
    """A driver with no law: the user's own thread steps the flight, through `stick`."""

    drain_every_s, can_hold = 0.005, False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup.plan, "inprocess")
        self.session = setup.plan.welcome(0, self.mode, 0, self.flight.actuators)
        self.flight.open_session(0, ())
        self.announce_session(Hello(PROTOCOL, release=__version__))
        self.stick, self.engaged = Stick(self.flight, self.session), True

    def run(self) -> None:
        while self.flight.is_flying:
            time.sleep(self.drain_every_s)

    def notify(self) -> None:
        self.flight.holds()


def fly(
    driver: Driver, out: Path | None, observer: Observer, controls: Controls | None = None, *, keep: bool
) -> tuple[Record, bool]:
    """Return the record, and whether a signal interrupted the flight.

    With `keep` the record is written to a folder; otherwise it stays in memory.
    """
    plan = driver.plan
    with ExitStack() as stack:
        conductor = Conductor(stack, driver, observer, controls)
        if keep:
            return open_record(conductor.into_folder(out)[0]), conductor.interrupted
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        run_folder.check_fits(plan, memory // 2, "half of this machine's memory is")
        sink = MemorySink(run_folder.record_bytes(plan))
        summary = conductor.into(sink)
    columns = Columns(sink.view(run_folder.row_type(plan, plan.law_signals)), plan.scenario.rate_hz)
    return Record(summary, columns, sink.events, driver.plan), conductor.interrupted


def fly_unrecorded(setup: Setup) -> Summary:
    """Fly on one core without keeping a record, and return the summary."""
    driver = InProcess(setup)
    recorder = Recorder(driver.plan, driver.flight, None, None)
    driver.run(recorder.drain)
    driver.flight.close_session()
    recorder.drain()
    return summarise(driver, recorder)
