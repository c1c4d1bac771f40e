"""What happens in a flight: the events of its record, and the notices that only its observer gets."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from fcs.link.handshake import Signals
from fcs.tables import snake_case


class Notice(msgspec.Struct, kw_only=True, tag_field="event", tag=snake_case):
    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Event(Notice, kw_only=True):
    tick: Annotated[int, Meta(ge=0)]
    text: str = ""


class Session(Event, kw_only=True):
    law: str
    settings: dict[str, Any] | None  # set for a built-in law
    settings_sha256: str | None = None  # set for any other law
    code_sha256: str | None = None
    signals: Signals = ()
    release: str | None = None  # the controller's version, if it reported one


class Freeze(Event):
    """The controller went silent, and time stopped."""


class Silence(Event):
    """The controller went silent, and time ran on."""


class Refused(Event):
    """A controller spoke another version of the protocol."""


class BadMessage(Event):
    """A message was dropped, and the text says what was wrong with it."""


class Rejected(Event):
    """The first command that was not finite."""


class NotEngaged(Event):
    """The law has waited a long time for a first measurement."""


class Stall(Event):
    """The plant itself did not run for longer than link.hold_s."""


class Gap(Event):
    """Rows were dropped from this tick on."""


class LawFailed(Event):
    """The law failed. The text gives the cause."""


class Change(Event, kw_only=True):
    """A change made in flight. Replay reads it from the stored scenario, not from this event."""

    action: Literal["command", "inject", "end", "tune"]
    values: dict[str, Any]


class Pause(Event):
    """The flight was paused on request."""


class Resume(Event):
    """The flight was resumed after a pause."""


class Reply(Notice, kw_only=True):
    """The reply to a request from plant_server/flight/requests.py."""

    request: int
    result: Any = None
    refusal: str | None = None


class Open(Notice, kw_only=True):
    ticks: int
    telemetry: str | None
    folder: str | None = None
    endpoint: str | None = None


class Progress(Notice, kw_only=True):
    tick: int
    time_s: float
    errors: list[float]  # of speed and altitude
    missed: int
    slips: int


class Waiting(Notice):
    """The plant is waiting for the user to start a controller."""

    text: str


class ControllerDied(Notice):
    text: str


AnyEvent = (
    Session | Freeze | Silence | Refused | BadMessage | Rejected | NotEngaged | Stall | Gap | LawFailed
    | Change | Pause | Resume
)  # fmt: skip
AnyNotice = AnyEvent | Open | Progress | Waiting | ControllerDied | Reply
Observer = Callable[[Notice], None]
