"""The `inprocess` mode."""

import os
import traceback
from contextlib import ExitStack
from pathlib import Path

from fcs.loop.pilot import Pilot
from hil.flying import joined
from hil.flying.prepare import Setup
from hil.results.run import Run, open_run
from plant_server.flight import record
from plant_server.flight.conduct import Conductor, Driver, Observer
from plant_server.flight.sinks import MemorySink


class InProcess(Driver):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup.plan, "inprocess")
        self._controller = setup.controller
        self.law = setup.controller.law

    def run(self) -> None:
        session = self.plan.welcome(0, self.mode, 0, self.flight.actuators)
        pilot = Pilot(self._controller.build(session), session)
        self.flight.open_session(session.session)
        self.announce("session", "", law=self.law, settings=self._controller.published_settings())
        joined.fly(self.flight, pilot)
        if error := pilot.law.error:
            self.failure = f"the law failed at tick {self.flight.tick}: {error!r}"
            self.announce("law_failed", "".join(traceback.format_exception(error)).rstrip())


def fly(setup: Setup, out: Path | None, observer: Observer, *, keep: bool) -> tuple[Run, bool]:
    """The run, in a folder if we `keep` it or else in memory, and whether a signal cut it short."""
    plan = setup.plan
    with ExitStack() as stack:
        conductor = Conductor(stack, InProcess(setup), observer)
        if keep:
            return open_run(conductor.into_folder(out)[0]), conductor.interrupted
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        record.check_fits(plan, memory // 2, "half of this machine's memory is")
        sink = MemorySink(record.record_bytes(plan))
        summary = conductor.into(sink)
    return Run(summary, sink.view(record.row_type(plan)), sink.events), conductor.interrupted
