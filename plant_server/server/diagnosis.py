"""Says what was wrong with a message that the plant dropped, for the author of a controller."""

import reprlib
from collections.abc import Sequence
from typing import Any

import msgspec

from fcs.link import frames
from fcs.link.wire import MAX_MESSAGE_BYTES
from fcs.signals import INPUTS, TELEMETRY

LAYOUT = "[2, session, tick, previous, [phi, elevator_rad]]"


def explain(
    data: bytes,
    size: int,
    unread: bool,
    last_sent: int,
    open_session: int,
    sessions: Sequence[int],
    signals: int,
) -> str | None:
    """Return why a message was dropped, or None for a valid answer that came after its session closed."""
    if size > MAX_MESSAGE_BYTES:
        return f"it has {size:,} bytes, and the limit is {MAX_MESSAGE_BYTES:,}"
    if unread:
        return "it has several parts; send one, from a DEALER socket"
    frame = frames.unpack(data, signals)
    if frame and "command" in frame:
        session, tick = frame["session"], frame["tick"]
        if session not in sessions:
            return f"its session is {session}; copy the session of the frame that you answer"
        if session != open_session:
            return None
        cause = "has not been sent" if tick > last_sent else "is already answered"
        return f"it answers tick {tick}, which {cause}; the last frame sent is tick {last_sent}"
    try:
        value = msgspec.msgpack.decode(data)
    except (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError) as error:
        return f"it is not one msgpack value ({error}), and starts with {data[:24]!r}"
    if not isinstance(value, list) or not 5 <= len(value) <= 10:
        return f"expected the array {LAYOUT}, got {_shown(value)}"
    return _wrong_slot(value, signals)


def _wrong_slot(slots: list[Any], signals: int) -> str:
    """Describe the first slot that the real decoder refuses when it is placed in an otherwise valid frame."""
    expected = {
        "kind": (2, "2"),
        "session": (0, "a whole number"),
        "tick": (0, "a whole number"),
        "previous": (-1, "a whole number from -1 to tick - 1"),
        "command": ([0] * len(INPUTS), "[phi, elevator_rad]"),
        "execution_ns": (0, "a number"),
        "telemetry": ([0] * signals, f"exactly {signals or len(TELEMETRY)} numbers"),
        "rejected": (0, "0 or 1"),
        "missing": (0, "a whole number from 0 to 2047"),
        "skipped": ([], "up to 32 pairs of earlier ticks, in one flat array"),
    }
    trial: list[Any] = [sound for sound, _ in expected.values()]
    for index, (value, (name, (_, wanted))) in enumerate(zip(slots, expected.items(), strict=False)):
        trial[index] = value
        if not frames.unpack(msgspec.msgpack.encode(trial), signals):
            return f"slot {index}, {name}: expected {wanted}, got {_shown(value)}"
    return f"expected the array {LAYOUT}, got {_shown(slots)}"


def _shown(value: object) -> str:
    return reprlib.repr(value)[:200]
