"""What moves a flight from tick to tick, and the summary of what it flew."""

import math
from collections import deque
from typing import Any

from msgspec.structs import asdict, replace

from fcs.link.handshake import Mode
from plant_server.flight.flight import Flight
from plant_server.flight.recorder import Recorder
from plant_server.record import run_folder
from plant_server.record.events import Event
from plant_server.record.summary import Effort, Percentiles, Recording, Summary, Timing, Tracking, Verdict
from plant_server.scenario.plan import Plan
from plant_server.verdict import limits


class Driver:
    """This base has flown nothing and measured nothing."""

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

    def announce(self, kind: type[Event], text: str, **details: Any) -> None:
        self.events.append(kind(tick=self.flight.tick, text=text, **details))

    def slips(self) -> int:
        return 0

    def timing(self) -> Timing:
        return Timing(
            missed_deadlines=self.flight.missed,
            slips=self.slips(),
            freezes=0,
            frozen_s=0.0,
            round_trip_us=Percentiles(),
            release_lateness_us=Percentiles(),
            execution_us=Percentiles(),
        )

    def with_link(self, summary: Summary) -> Summary:
        """Add what only a flight over a link has."""
        return summary


def unfinished(driver: Driver) -> Verdict:
    return Verdict(
        version=run_folder.VERSION,
        verdict="fail",
        reasons=["incomplete: the run is still flying, or its process was killed"],
        complete=False,
        mode=driver.mode,
        rate_hz=driver.plan.scenario.rate_hz,
    )


def summarise(driver: Driver, recorder: Recorder, write_error: str | None) -> Summary:
    flight, plan = driver.flight, driver.plan
    departure = limits.departure(plan, flight.tick, *flight.outside) if flight.outside else None
    cut_short = flight.tick < flight.ticks and not departure
    complete = not (cut_short or write_error or recorder.dropped_rows)
    summary = Summary(
        **asdict(replace(unfinished(driver), complete=complete)),
        law=driver.law,
        ticks=flight.tick,
        trajectory_sha256=recorder.digest.hexdigest(),
        tracking=Tracking(*flight.peak_error, *flight.error),
        effort=Effort(math.degrees(flight.elevator_rate_rms)),
        timing=driver.timing(),
        injected=flight.injected,
        record=Recording(plan.scenario.record.every, recorder.dropped_rows, bool(write_error)),
    )
    endings = [departure, driver.failure, write_error]
    if cut_short and not any(endings):
        endings.append(f"interrupted at {flight.tick / plan.scenario.rate_hz:.10g} s")
    reasons = [*filter(None, endings), *limits.broken(plan.scenario, summary)]
    return driver.with_link(replace(summary, verdict="fail" if reasons else "pass", reasons=reasons))
