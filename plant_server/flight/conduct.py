"""Runs one flight in any mode: starts its driver, records it, and produces its summary."""

import time
from contextlib import ExitStack
from pathlib import Path

from fcs.errors import InputError
from fcs.realtime import lifetime
from plant_server.flight.driver import Driver, summarise, unfinished
from plant_server.flight.operator import Operator
from plant_server.flight.recorder import Recorder
from plant_server.flight.requests import Controls
from plant_server.record import run_folder
from plant_server.record.events import Observer, Open, Progress
from plant_server.record.sinks import DiskSink, Sink
from plant_server.record.summary import Summary
from plant_server.record.telemetry import Publisher

PROGRESS_EVERY_S = 0.25


class Conductor:
    def __init__(
        self, stack: ExitStack, driver: Driver, observer: Observer, controls: Controls | None = None
    ) -> None:
        scenario = driver.plan.scenario
        endpoint = scenario.telemetry.endpoint
        self.interrupted = False
        self._driver = driver
        self._observer, self._controls = observer, controls
        self._publisher = Publisher(stack, endpoint, scenario) if endpoint else None
        self._signals = stack.enter_context(lifetime.on_stop_signal(driver.flight.stop))
        self._shown_at = 0.0

    def into_folder(self, wanted: Path | None, endpoint: str | None = None) -> tuple[Path, Summary]:
        """Fly, and leave a run folder. `endpoint` is where the plant listens."""
        driver, existing = self._driver, run_folder.nearest_existing(wanted)
        folder = run_folder.claim_folder(wanted)
        run_folder.begin(driver.plan, folder, unfinished(driver))
        sink = DiskSink(folder, driver.plan, may_drop=driver.mode == "realtime")
        try:
            summary = self.into(sink, str(folder), endpoint)
        except InputError:
            run_folder.discard(folder, existing)
            raise
        run_folder.finish(folder, summary)
        return folder, summary

    def into(self, sink: Sink, folder: str | None = None, endpoint: str | None = None) -> Summary:
        driver, flight = self._driver, self._driver.flight
        recorder = Recorder(driver.plan, flight, sink, self._publisher)
        telemetry = self._publisher.endpoint if self._publisher else None

        def housekeeping() -> bool:
            driver.report_problems()
            while driver.events:
                recorder.event(event := driver.events.popleft())
                self._observer(event)
            more = recorder.drain()
            if time.monotonic() - self._shown_at > PROGRESS_EVERY_S:
                self._show_progress()
            return more

        def fly() -> None:
            try:
                driver.run()
            finally:
                driver.over = True

        operator = self._controls and Operator(driver, recorder, self._controls, self._observer, housekeeping)

        def attend() -> None:
            housekeeping()
            if operator:
                operator.serve()

        try:
            self._observer(Open(ticks=flight.ticks, telemetry=telemetry, folder=folder, endpoint=endpoint))
            lifetime.run_loop(fly, lambda: flight.stopped, attend, 0 if operator else driver.drain_every_s)
            flight.close_session()
            while housekeeping():
                pass
            self._show_progress()
        finally:
            flight.stop()
            sink.close()
        self.interrupted = bool(self._signals)
        return summarise(driver, recorder)

    def _show_progress(self) -> None:
        flight = self._driver.flight
        self._shown_at = time.monotonic()
        time_s, slips = flight.tick / self._driver.plan.scenario.rate_hz, self._driver.slips()
        self._observer(
            Progress(tick=flight.tick, time_s=time_s, errors=flight.error, missed=flight.missed, slips=slips)
        )
