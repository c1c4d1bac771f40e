"""A flight's summary, described in docs/runs.md.

A part that is None is left out of the file, or was not yet kept when the run was flown.
"""

from typing import Any, Literal

import msgspec

from fcs.link.handshake import Mode, RateHz


class Percentiles(msgspec.Struct):
    """In microseconds, or None where nothing was measured."""

    p50: float | None = None
    p99: float | None = None
    p999: float | None = None
    max: float | None = None


class Tracking(msgspec.Struct):
    velocity_peak_ft_s: float
    altitude_peak_ft: float
    velocity_final_ft_s: float
    altitude_final_ft: float


class Effort(msgspec.Struct):
    elevator_rate_rms_deg_s: float


class Timing(msgspec.Struct, kw_only=True, omit_defaults=True):
    missed_deadlines: int
    slips: int
    freezes: int
    frozen_s: float
    lost_s: float | None = None  # time lost in slips
    stalls: int | None = None
    pauses: int | None = None  # counted in real time only; each step ends in a pause
    round_trip_us: Percentiles
    release_lateness_us: Percentiles
    execution_us: Percentiles


class Recording(msgspec.Struct, omit_defaults=True):
    every: int
    dropped_rows: int
    write_failed: bool
    rows: int | None = None
    events: int | None = None


class Answers(msgspec.Struct):
    rejected: int
    first_rejected_s: float | None
    waiting_ticks: int
    waiting_for: list[str]  # the states that the law still lacked at its last answer


class Oscillation(msgspec.Struct):
    signal: str
    growing: bool
    frequency_hz: float
    start_s: float
    end_s: float
    amplitude: float  # the largest, from the middle to a peak


class Checked(msgspec.Struct):
    """The result of checking one requirement."""

    name: str
    signal: str
    measure: Literal["value", "rms", "settling"]
    limit: str
    unit: str  # of worst and margin
    passed: bool
    worst: float | None
    at_s: float | None
    margin: float | None  # below zero if the limit was broken
    note: str | None  # why it failed, where the margin does not say


class Branch(msgspec.Struct):
    parent: str
    tick: int
    missed_deadlines: int  # the parent's misses before that tick


class Verdict(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The summary's only content while the flight is in progress, or if its plant was killed."""

    version: int
    verdict: Literal["pass", "fail"]
    reasons: list[str]
    complete: bool
    mode: Mode
    rate_hz: RateHz

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"


class Summary(Verdict, kw_only=True, omit_defaults=True):
    law: str | None
    law_sha256: str | None = None  # set for a user's law
    ticks: int
    trajectory_sha256: str
    tracking: Tracking
    effort: Effort | None = None
    timing: Timing
    injected: dict[str, dict[str, int]]
    record: Recording
    answers: Answers | None = None
    oscillations: list[Oscillation] | None = None
    requirements: list[Checked] | None = None
    commands_cut_off: list[dict[str, float]] | None = None
    changes: int | None = None  # the number of live changes; None if the flight was not live
    branch: Branch | None = None
    # Set only for a flight over a link; the last two are keyed by side:
    frames: str | None = None
    sessions: int | None = None
    dropped: dict[str, dict[str, Any] | None] | None = None
    realtime: dict[str, dict[str, Any] | None] | None = None
