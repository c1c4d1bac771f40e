"""The `inprocess` mode."""

import os
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from fcs.laws.spec import account_of, cause_of
from fcs.loop.pilot import Pilot
from fcs.tables import is_law_file
from hil.flying import joined
from hil.flying.prepare import Setup
from plant_server.flight.conduct import Conductor
from plant_server.flight.driver import Driver, summarise
from plant_server.flight.recorder import Recorder
from plant_server.record import run_folder
from plant_server.record.events import Observer
from plant_server.record.reading import Record, open_record
from plant_server.record.rows import Columns
from plant_server.record.sinks import MemorySink
from plant_server.record.summary import Summary

SPAN = 2048  # ticks flown between two drains; the ring holds more


class InProcess(Driver):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup.plan, "inprocess")
        self._controller = setup.controller
        self.law = setup.controller.law
        # A Python law is slower to fill the ring, and each drain takes the GIL from it.
        self.drain_every_s = 0.0005 if self._controller.spec.built_in or is_law_file(self.law) else 0.008

    def run(self, drain: Callable[[], object] | None = None) -> None:
        """With `drain`, stop now and then to empty the ring on this thread."""
        session = self.plan.welcome(0, self.mode, 0, self.flight.actuators)
        pilot = Pilot(self._controller.build(session), session)
        hello = self._controller.hello()
        self.flight.open_session(session.session, hello.signals)
        self.announce_session(hello)
        with closing(pilot.law):
            while (
                joined.fly(self.flight, pilot, self.flight.tick + SPAN if drain else self.flight.ticks)
                and drain
            ):
                drain()
        if error := pilot.law.error:
            self.announce_failure(cause_of(error), account_of(error))


def fly(setup: Setup, out: Path | None, observer: Observer, *, keep: bool) -> tuple[Record, bool]:
    """The run, in a folder if we `keep` it or else in memory, and whether a signal cut it short."""
    plan = setup.plan
    with ExitStack() as stack:
        conductor = Conductor(stack, InProcess(setup), observer)
        if keep:
            return open_record(conductor.into_folder(out)[0]), conductor.interrupted
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        run_folder.check_fits(plan, memory // 2, "half of this machine's memory is")
        sink = MemorySink(run_folder.record_bytes(plan))
        summary = conductor.into(sink)
    columns = Columns(sink.view(run_folder.row_type(plan, plan.law_signals)), plan.scenario.rate_hz)
    return Record(summary, columns, sink.events, plan), conductor.interrupted


def fly_unrecorded(setup: Setup) -> Summary:
    """The summary alone, using one core."""
    driver = InProcess(setup)
    recorder = Recorder(driver.plan, driver.flight, None, None)
    driver.run(recorder.drain)
    driver.flight.close_session()
    recorder.drain()
    return summarise(driver, recorder)
