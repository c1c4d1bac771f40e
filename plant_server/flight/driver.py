"""The base class that advances a flight from tick to tick, and the code that summarises the flight."""

import math
from collections import deque
from collections.abc import Callable
from typing import Any, Literal

from msgspec.structs import asdict, replace

from fcs.link.handshake import Hello, Mode
from fcs.signals import STATES
from fcs.tables import to_plain
from plant_server.flight.flight import Flight
from plant_server.flight.recorder import Recorder
from plant_server.record import run_folder
from plant_server.record.events import Event, LawFailed, NotEngaged, Rejected, Session
from plant_server.record.summary import (
    Answers,
    Branch,
    Effort,
    Percentiles,
    Summary,
    Timing,
    Tracking,
    Verdict,
)
from plant_server.scenario.plan import Plan
from plant_server.verdict import limits

ENDED = "the flight has ended"


class Driver:
    """Advances a flight. Each mode has a subclass; the defaults here suit a flight with no link or clock."""

    drain_every_s = 0.05  # how often the ring is emptied
    can_hold = True

    def __init__(self, plan: Plan, mode: Mode) -> None:
        self.plan = plan
        self.mode = mode
        self.flight = Flight(plan)
        self.law: str | None = None
        self.law_sha256: str | None = None
        self.law_failure: str | None = None
        self.failure: str | None = None
        self.events: deque[Event] = deque()
        self.tunable: dict[str, Any] | None = None  # as the law reported at the start of its session
        self.changes = 0
        self.engaged = self.over = False  # `engaged`: a first session is ready; `over`: `run` has returned
        self._told: set[type[Event]] = set()

    def run(self) -> None:
        """Fly until the flight ends or is stopped. This runs on the tick thread."""
        raise NotImplementedError

    def tune(self, settings: dict[str, Any], wait: Callable[[], None]) -> int:
        """Change the law's settings from another thread. Return the tick they apply from, or raise
        InputError."""
        raise NotImplementedError

    def hold(self, tick: int) -> None:
        self.flight.steering.hold(tick)
        self.notify()

    def notify(self) -> None:
        """Notify the tick thread that the flight's steering has changed."""

    def is_paced(self) -> bool:
        """Return whether the clock is currently pacing the ticks."""
        return False

    def link_state(self) -> str:
        return "none"

    def announce(self, kind: type[Event], text: str, **details: Any) -> None:
        self.events.append(kind(tick=self.flight.tick, text=text, **details))

    def announce_session(self, hello: Hello, text: str = "") -> None:
        self.law, self.law_sha256, self.tunable = hello.law, hello.code_sha256, hello.tunable
        said = {key: value for key, value in asdict(hello).items() if key in Session.__struct_fields__}
        self.announce(Session, text, **said)

    def announce_failure(self, cause: str, account: str) -> None:
        self.law_failure = (
            self.law_failure or f"the law failed at tick {self.flight.last_answered + 1}: {cause}"
        )
        self.announce(LawFailed, account)

    def report_problems(self) -> None:
        """Announce problems that the tick thread has met. That thread only counts them, so call this from
        another."""
        flight = self.flight
        if flight.rejected:
            text = (
                f"the law's command at {self.when(flight.first_rejected)} is not finite; the last one is held"
            )
            self._announce_once(Rejected(tick=flight.first_rejected, text=text))
        if flight.long_missing:
            text = f"the law has not engaged: it waits for a valid {', '.join(_states(flight.long_missing))}"
            self._announce_once(NotEngaged(tick=flight.long_wait_at, text=text))

    def _announce_once(self, event: Event) -> None:
        if type(event) not in self._told:
            self._told.add(type(event))
            self.events.append(event)

    def when(self, tick: int | None = None) -> str:
        return f"{(self.flight.tick if tick is None else tick) / self.plan.scenario.rate_hz:.10g} s"

    def slips(self) -> int:
        return 0

    def timing(self) -> Timing:
        return Timing(
            missed_deadlines=self.flight.missed,
            slips=self.slips(),
            freezes=0,
            frozen_s=0.0,
            lost_s=0.0,
            stalls=0,
            round_trip_us=Percentiles(),
            release_lateness_us=Percentiles(),
            execution_us=Percentiles(),
        )

    def with_link(self, summary: Summary) -> Summary:
        """Return `summary` with the link's figures added, if the flight had a link."""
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


def summarise(driver: Driver, recorder: Recorder) -> Summary:
    """Return the final summary and verdict. The recorder must be closed first."""
    flight, plan, summary = driver.flight, driver.plan, figures(driver, recorder)
    departure = limits.departure(plan, flight.tick, *flight.outside) if flight.outside else None
    cut_short = flight.tick < flight.ticks and not departure
    endings = [recorder.divergence, departure, driver.law_failure, driver.failure, recorder.error]
    if cut_short and not any(endings):
        endings.append(f"interrupted at {driver.when()}")
    reasons = [*filter(None, endings), *limits.broken(plan.scenario, summary)]
    complete = not (cut_short or recorder.error or recorder.dropped_rows)
    verdict: Literal["pass", "fail"] = "fail" if reasons else "pass"
    return driver.with_link(replace(summary, verdict=verdict, reasons=reasons, complete=complete))


def figures(driver: Driver, recorder: Recorder) -> Summary:
    """Return the summary of the flight so far, without a verdict."""
    flight, plan, past = driver.flight, driver.plan, driver.plan.past
    timing = driver.timing()
    first_rejected_s = flight.first_rejected / plan.scenario.rate_hz if flight.rejected else None
    return Summary(
        **asdict(unfinished(driver)),
        law=driver.law,
        law_sha256=driver.law_sha256,
        ticks=flight.tick,
        trajectory_sha256=recorder.digest.hexdigest(),
        tracking=Tracking(*flight.peak_error, *flight.error),
        effort=Effort(math.degrees(flight.elevator_rate_rms)),
        timing=replace(timing, freezes=timing.freezes + past.freezes) if past else timing,
        injected=flight.injected,
        record=recorder.recording(),
        answers=Answers(flight.rejected, first_rejected_s, flight.waiting, _states(flight.missing)),
        oscillations=recorder.judge.oscillations(),
        requirements=recorder.judge.requirements(),
        commands_cut_off=list(map(to_plain, plan.scenario.commands_cut_off)),
        changes=driver.changes if plan.live else None,
        branch=Branch(past.parent.resolve().name, past.tick, flight.missed_before_fork) if past else None,
    )


def _states(mask: int) -> list[str]:
    return [name for bit, name in enumerate(STATES) if mask >> bit & 1]
