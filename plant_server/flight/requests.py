"""The requests to a flight in progress, and the status that it reports. See docs/live.md."""

from queue import SimpleQueue
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta

from plant_server.record.summary import Timing


class Request(msgspec.Struct, kw_only=True, tag_field="action", tag=str.lower, forbid_unknown_fields=True):
    """Each gets one `Reply`, unless the flight ends first."""

    number: int = 0


class Begin(Request):
    """Answered once a law is flying and, in a branch, the branch point has been reached."""


class Pause(Request):
    """Answered once the flight has paused."""


class Step(Request):
    ticks: Annotated[int, Meta(ge=0, le=2**53)]


class Resume(Request):
    pass


class Stop(Request):
    pass


class Command(Request):
    """Like `Tune` and `End`, this is answered with the tick at which it acts."""

    values: dict[str, Any]


class Tune(Request):
    values: dict[str, Any]


class End(Request):
    fault: int


class Inject(Request):
    """Answered with the new fault's number."""

    values: dict[str, Any]


class Signals(Request):
    """Answered with the signals of the last tick flown."""


class Look(Request):
    """Answered with a `Status`."""


Control = Pause | Step | Resume | Stop | Command | Tune | End | Inject
AnyRequest = Control | Begin | Signals | Look


class Controls(NamedTuple):
    requests: SimpleQueue[AnyRequest]
    paused: bool  # whether the flight starts paused


class Standing(msgspec.Struct):
    """The current state of one requirement."""

    name: str
    state: Literal["not begun", "met so far", "met", "failing"]
    text: str


class Status(msgspec.Struct, kw_only=True):
    tick: int
    ticks: int
    rate_hz: float
    mode: str
    law: str | None
    paused: bool
    link: str
    timing: Timing
    reasons: list[str]  # why it would fail, on what has been flown so far
    requirements: list[Standing]
    faults: dict[int, dict[str, Any]]  # current and future faults, keyed by number
    settings: dict[str, Any] | None  # the law's numeric and boolean live settings
