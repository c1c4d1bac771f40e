"""The msgpack maps that open and close a session, laid out in docs/protocol.md."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from fcs.signals import LAW_SIGNAL, MAX_LAW_SIGNALS
from fcs.tables import Finite

PROTOCOL = 1
MAX_HOLD_S = 10
MAX_DELAY_TICKS = 1000
MAX_TUNE_BYTES = 1900  # the limit on the settings in one `Tune`
EXTERNAL = "external"  # stands for a law that the plant knows nothing of

Mode = Literal["realtime", "lockstep", "inprocess"]
Frames = Literal["zeromq", "datagram"]
Key = Annotated[bytes, Meta(min_length=32, max_length=32)]
RateHz = Annotated[float, Meta(ge=10, le=50_000)]
DelayTicks = Annotated[int, Meta(ge=1, le=MAX_DELAY_TICKS)]
Count = Annotated[int, Meta(ge=0, le=2**53)]
Name = Annotated[str, Meta(pattern=r"^[^\x00-\x1f\x7f-\x9f]*\Z", max_length=300)]  # safe to print
Signals = Annotated[
    tuple[Annotated[str, Meta(pattern=rf"^{LAW_SIGNAL}\Z")], ...], Meta(max_length=MAX_LAW_SIGNALS)
]
Pair = tuple[Finite, Finite]
Scalar = bool | int | float | None


class Message(msgspec.Struct, tag=str.lower):
    """Unknown keys are ignored, so that a peer may say more than this release reads."""


class Hello(Message):
    protocol: int
    law: Name = EXTERNAL
    settings: dict[str, Scalar | list[float | list[float]]] | None = None  # a built-in law's, for replay
    settings_sha256: Name | None = None  # sent for any other law, whose settings stay private
    code_sha256: Name | None = None  # the hash of a user's law
    signals: Signals = ()
    release: Name | None = None  # the fcs version; sent by the releases that report rejected commands
    datagrams: bool = False  # whether the controller supports datagram frames
    aes_gcm: bool = False  # whether it can also encrypt them with this faster cipher
    tunable: dict[Name, Any] | None = None  # settings that can change in flight; None if it takes no `tune`

    def __post_init__(self) -> None:
        if len(set(self.signals)) < len(self.signals):
            raise ValueError("signals: a name appears twice")


class Datagrams(msgspec.Struct):
    port: Annotated[int, Meta(ge=0, le=65535)]  # 0 with an ipc endpoint
    sensor_key: Key
    command_key: Key
    aes_gcm: bool = False


class Welcome(Message):
    protocol: int
    session: Count
    mode: Mode
    rate_hz: RateHz
    delay_ticks: DelayTicks
    tick: Count
    actuators: Pair
    minimum: Pair
    maximum: Pair
    history_ticks: Count = 0  # how far back to report skipped frames; at 0 the plant takes no reports
    datagrams: Datagrams | None = None

    def __post_init__(self) -> None:
        if any(low > high for low, high in zip(self.minimum, self.maximum, strict=True)):
            raise ValueError("minimum is above maximum")


class Refused(Message):
    reason: Literal["busy", "protocol", "datagrams", "retunes"]
    protocol: int = PROTOCOL


class Ping(Message):
    """Lets each side check that the other is still connected."""


class Tune(Message):
    session: Count
    settings: dict[str, Any]
    tick: Count | None = None  # None: at once


class Tuned(Message):
    """The answer to `Tune`."""

    session: Count
    tick: Count  # the first tick that uses the new settings
    refusal: Name | None = None


class End(Message):
    session: Count
    outcome: Literal["completed", "failed", "interrupted"]


class Bye(Message):
    session: Count
    report: dict[Name, dict[Name, bool | int | Finite | Name | list[Name] | None]] = {}


class Failed(Message):
    """The law has failed, and the controller is leaving."""

    session: Count
    cause: Name


class OtherProtocol(msgspec.Struct):
    """The field that hello and welcome have in every version of the protocol."""

    protocol: int


class Malformed(msgspec.Struct):
    cause: str


encode = msgspec.msgpack.encode
_MESSAGES: Any = Hello | Welcome | Refused | Ping | Tune | Tuned | End | Bye | Failed


def decode(data: bytes) -> Message | OtherProtocol | Malformed:
    try:
        fields = msgspec.msgpack.decode(data, type=dict[str, Any])
        if fields.get("protocol", PROTOCOL) != PROTOCOL:
            other = msgspec.convert(fields, OtherProtocol, strict=False)
            return other if other.protocol != PROTOCOL else Malformed("`protocol` is not a number")
        message: Message = msgspec.convert(fields, _MESSAGES, strict=False)
    except (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError) as error:
        return Malformed(str(error))
    return message


def settings_sha256(settings: dict[str, Any]) -> str:
    import hashlib  # it loads OpenSSL, which a built-in law can do without

    return hashlib.sha256(msgspec.json.encode(settings, order="sorted")).hexdigest()


def printable(text: str) -> str:
    """Make `text` a valid `Name`: replace unprintable characters, and truncate it."""
    return "".join(char if char.isprintable() else " " for char in text)[:300]


def mismatch(plant: int, controller: int) -> str:
    return f"protocol mismatch: the plant speaks version {plant}, the controller version {controller}"
