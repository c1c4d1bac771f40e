"""What moves a flight from tick to tick, and the summary of what it flew."""

import math
from collections import deque
from typing import Any

from fcs.link.handshake import Mode
from plant_server.flight.flight import Flight
from plant_server.flight.histogram import Histogram
from plant_server.flight.recorder import Recorder
from plant_server.record import run_folder
from plant_server.record.sinks import Event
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
        return counts | {name: Histogram().summary() for name in run_folder.TIMINGS}

    def details(self) -> dict[str, Any]:
        """Further sections of the summary."""
        return {}


def unfinished(driver: Driver) -> dict[str, Any]:
    return {
        "version": run_folder.VERSION,
        "verdict": "fail",
        "reasons": ["incomplete: the run is still flying, or its process was killed"],
        "complete": False,
        "mode": driver.mode,
        "rate_hz": driver.plan.scenario.rate_hz,
    }


def summarise(driver: Driver, recorder: Recorder, write_error: str | None) -> dict[str, Any]:
    flight, plan = driver.flight, driver.plan
    departure = limits.departure(plan, flight)
    cut_short = flight.tick < flight.ticks and not departure
    summary = unfinished(driver) | {
        "complete": not (cut_short or write_error or recorder.dropped_rows),
        "law": driver.law,
        "ticks": flight.tick,
        "trajectory_sha256": recorder.digest.hexdigest(),
        "tracking": limits.tracking(flight),
        "effort": {"elevator_rate_rms_deg_s": math.degrees(flight.elevator_rate_rms)},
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
    reasons = [*filter(None, endings), *limits.broken_limits(plan, summary)]
    return summary | {"verdict": "fail" if reasons else "pass", "reasons": reasons} | driver.details()
