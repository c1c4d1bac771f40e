"""Sees one flight through, in any mode: runs its driver, records it, and sums it up."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from fcs.link.handshake import Mode
from fcs.realtime import lifetime
from plant_server.flight import record, verdict
from plant_server.flight.flight import Flight
from plant_server.flight.histogram import Histogram
from plant_server.flight.plan import Plan
from plant_server.flight.recorder import Recorder
from plant_server.flight.sinks import DiskSink, Event, Sink
from plant_server.flight.telemetry import Publisher

Observer = Callable[[Event], None]

DRAIN_EVERY_S = {"realtime": 0.05, "lockstep": 0.05, "inprocess": 0.0005}
PROGRESS_EVERY_S = 0.25


class Driver:
    """What moves a flight from tick to tick. This base has flown nothing and measured nothing."""

    def __init__(self, plan: Plan, mode: Mode) -> None:
        self.plan = plan
        self.mode = mode
        self.flight = Flight(plan)
        self.law: str | None = None
        self.failure: str | None = None
        self.events: deque[Event] = deque()

    def run(self) -> None:
        """On the tick thread, until the flight ends or is stopped."""
        raise NotImplementedError

    def announce(self, event: str, text: str, **details: Any) -> None:
        self.events.append({"event": event, "tick": self.flight.tick, "text": text} | details)

    def slips(self) -> int:
        return 0

    def timing(self) -> dict[str, Any]:
        counts = {
            "missed_deadlines": self.flight.missed,
            "slips": self.slips(),
            "freezes": 0,
            "frozen_s": 0.0,
        }
        return counts | {name: Histogram().summary() for name in record.TIMINGS}

    def details(self) -> dict[str, Any]:
        """Further sections of the summary."""
        return {}


class Conductor:
    def __init__(self, stack: ExitStack, driver: Driver, observer: Observer) -> None:
        scenario = driver.plan.scenario
        endpoint = scenario.telemetry.endpoint
        self.interrupted = False
        self._driver = driver
        self._observer = observer
        self._publisher = Publisher(stack, endpoint, scenario) if endpoint else None
        self._signals = stack.enter_context(lifetime.on_stop_signal(driver.flight.stop))
        self._shown_at = 0.0

    def into_folder(self, wanted: Path | None, **opening: Any) -> tuple[Path, dict[str, Any]]:
        """Fly, and leave a run folder. `opening` is added to the first event."""
        driver = self._driver
        folder = record.claim_folder(wanted)
        record.begin(driver.plan, folder, self._unfinished())
        summary = self.into(
            DiskSink(folder, may_drop=driver.mode == "realtime"), folder=str(folder), **opening
        )
        record.finish(folder, summary)
        return folder, summary

    def into(self, sink: Sink, **opening: Any) -> dict[str, Any]:
        driver, flight = self._driver, self._driver.flight
        recorder = Recorder(driver.plan, flight, sink, self._publisher)
        telemetry = self._publisher.endpoint if self._publisher else None

        def housekeeping() -> bool:
            while driver.events:
                sink.event(event := driver.events.popleft())
                self._observer(event)
            more = recorder.drain()
            if time.monotonic() - self._shown_at > PROGRESS_EVERY_S:
                self._show_progress()
            return more

        try:
            self._observer({"event": "open", "ticks": flight.ticks, "telemetry": telemetry} | opening)
            lifetime.run_loop(driver.run, lambda: flight.stopped, housekeeping, DRAIN_EVERY_S[driver.mode])
            flight.close_session()
            while housekeeping():
                pass
            self._show_progress()
        finally:
            flight.stop()
            sink.close()
        self.interrupted = bool(self._signals)
        return self._summary(recorder, sink.error)

    def _show_progress(self) -> None:
        flight = self._driver.flight
        self._shown_at = time.monotonic()
        self._observer(
            {
                "event": "progress",
                "tick": flight.tick,
                "time_s": flight.tick / self._driver.plan.scenario.rate_hz,
                "errors": flight.error,
                "missed": flight.missed,
                "slips": self._driver.slips(),
            }
        )

    def _unfinished(self) -> dict[str, Any]:
        return {
            "version": record.VERSION,
            "verdict": "fail",
            "reasons": ["incomplete: the run is still flying, or its process was killed"],
            "complete": False,
            "mode": self._driver.mode,
            "rate_hz": self._driver.plan.scenario.rate_hz,
        }

    def _summary(self, recorder: Recorder, write_error: str | None) -> dict[str, Any]:
        driver, flight, plan = self._driver, self._driver.flight, self._driver.plan
        departure = verdict.departure(plan, flight)
        cut_short = flight.tick < flight.ticks and not departure
        summary = self._unfinished() | {
            "complete": not (cut_short or write_error or recorder.dropped_rows),
            "law": driver.law,
            "ticks": flight.tick,
            "trajectory_sha256": recorder.digest.hexdigest(),
            "tracking": verdict.tracking(flight),
            "timing": driver.timing(),
            "injected": flight.injected,
            "record": {
                "every": plan.scenario.record.every,
                "dropped_rows": recorder.dropped_rows,
                "write_failed": bool(write_error),
            },
        }
        endings = [departure, driver.failure, write_error]
        if cut_short and not any(endings):
            endings.append(f"interrupted at {flight.tick / plan.scenario.rate_hz:.10g} s")
        reasons = [*filter(None, endings), *verdict.broken_limits(plan, summary)]
        return summary | {"verdict": "fail" if reasons else "pass", "reasons": reasons} | driver.details()
