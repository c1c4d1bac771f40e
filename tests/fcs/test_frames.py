"""The compiled codec against the msgpack package."""

import math

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fcs.link import frames
from tools import fuzz_frames, harness

FINITE = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**53), 2**53).map(float)
NUMBER = FINITE | st.floats(width=32)
COUNT = st.integers(0, 2**53)
SENSOR = [1, 7, 5, 5, 2047, [0.5] * 11, [0.25] * 6]
COMMAND = [2, 7, 5, 4, [0.25, 0.125], 300.0, [0.5] * 13]
FEWER = settings(max_examples=60)


def numbers(kind, count):
    return st.lists(kind, min_size=count, max_size=count)


@st.composite
def sensors(draw):
    tick = draw(COUNT)
    head = [1, draw(COUNT), tick, draw(st.integers(-1, tick)), draw(st.integers(0, 2047))]
    return [*head, draw(numbers(NUMBER, 11)), draw(numbers(FINITE, 6))]


@st.composite
def commands(draw):
    tick = draw(COUNT)
    head = [2, draw(COUNT), tick, draw(st.integers(-1, tick - 1))]
    ends = draw(numbers(st.integers(0, tick - 1), 2 * draw(st.integers(0, 7)))) if tick else []
    trouble = [draw(st.integers(0, 1)), draw(st.integers(0, 2047)), ends]
    tail = trouble if any(trouble) and draw(st.booleans()) else []
    return [*head, draw(numbers(NUMBER, 2)), draw(NUMBER), draw(numbers(NUMBER, 13)), *tail]


FRAMES = sensors() | commands()


def fields(frame):
    if frame[0] == 1:
        sample = dict(zip(("valid", "state", "reference"), frame[4:], strict=True))
        return {"session": frame[1], "tick": frame[2], "sample_tick": frame[3], "sample": sample}
    names = ("session", "tick", "previous", "command", "execution_ns", "telemetry")
    rejected, missing, ends = frame[7:] or (0, 0, [])
    runs = [ends[first : first + 2] for first in range(0, len(ends), 2)]
    trouble = {"signals": [], "rejected": bool(rejected), "missing": missing, "skipped": runs}
    return dict(zip(names, frame[1:7], strict=True)) | trouble


@FEWER
@given(FRAMES)
def test_msgpack_reads_what_we_write(frame):
    pack = harness.pack_sensor if frame[0] == 1 else harness.pack_command
    assert repr(msgpack.unpackb(pack(fields(frame)))) == repr(
        frame
    )  # as text, nan is nan and -0.0 is not 0.0


@FEWER
@given(FRAMES)
def test_we_read_what_msgpack_writes(frame):
    assert repr(frames.unpack(msgpack.packb(frame))) == repr(fields(frame))


@FEWER
@given(FRAMES, st.randoms(use_true_random=True))
def test_any_number_type_and_array_header_is_read(frame, chance):
    data = fuzz_frames.spell(frame, chance)
    assert repr(frames.unpack(data)) == repr(fields(frame)).replace("-0.0,", "0.0,").replace("-0.0]", "0.0]")


@pytest.mark.parametrize(
    "number", [0, -1, -32, -33, 127, 212, -128, 65535, -(2**31), 2**64 - 1, -(2**63), 0.5]
)
def test_every_spelling_of_a_number_is_read(number):
    for spelling in fuzz_frames.spellings(number):
        assert msgpack.unpackb(spelling) == number
        assert frames.unpack(b"\x95\x02\x07\x05\x04\x92\x00" + spelling)["command"] == [0, float(number)]


@pytest.mark.parametrize("header", [b"\xdc\x00", b"\xdd\x00\x00\x00"])
def test_long_array_headers_are_read(header):
    data = header + b"\x05\x02\x07\x05\x04" + header + b"\x02\x01\x00"
    assert frames.unpack(data)["command"] == msgpack.unpackb(data)[4] == [1, 0]


@FEWER
@given(FRAMES, st.randoms(use_true_random=True), st.binary(min_size=1))
def test_truncated_frames_and_trailing_bytes_are_rejected(frame, chance, trailing):
    data = fuzz_frames.spell(frame, chance)
    assert [size for size in range(len(data) + 1) if frames.unpack(data[:size])] == [len(data)]
    assert frames.unpack(data + trailing) is None


@pytest.mark.parametrize("length", [5, 6])
def test_a_command_may_leave_off_its_last_slots(length):
    wanted = COMMAND[:length] + [math.nan, [math.nan] * 13][length - 5 :]
    assert repr(frames.unpack(msgpack.packb(COMMAND[:length]))) == repr(fields(wanted))


@pytest.mark.parametrize(
    ("frame", "slot", "values"),
    [
        (SENSOR, 0, [0, 3, True, None]),
        (SENSOR, 1, [-1, 0.5, 2**53 + 2, math.nan, "7"]),
        (SENSOR, 3, [-2, 6]),
        (SENSOR, 4, [-1, 2048]),
        (SENSOR, 5, [[0] * 10, [0] * 12, [None] * 11, 0]),
        (SENSOR, 6, [[math.nan] * 6, [0] * 5 + [math.inf]]),
        (COMMAND, 2, [-1, math.inf]),
        (COMMAND, 3, [-2, 5]),
        (COMMAND, 4, [[None, 0], [0], [0, 0, 0]]),
        ([*COMMAND, 0, 0, []], 7, [2, True]),
        ([*COMMAND, 0, 0, []], 8, [-1, 2048]),
        ([*COMMAND, 0, 0, []], 9, [0, [1], [1, 5], [-1, 2], [1, 2] * 33]),
        (COMMAND, 6, [[0] * 12, [0] * 14]),
    ],
)
def test_a_wrong_slot_rejects_the_frame(frame, slot, values):
    assert frames.unpack(msgpack.packb(frame))
    for value in values:
        assert frames.unpack(msgpack.packb([*frame[:slot], value, *frame[slot + 1 :]])) is None, value


def test_mutated_frames_decode_as_msgpack_reads_them():
    tally = fuzz_frames.fuzz(10_000, seed=1)
    assert min(tally[kind] for kind in ("frames", "maps", "rejected")) > 20


def test_the_fuzzer_notices_a_lenient_decoder(monkeypatch):
    strict = frames.unpack
    monkeypatch.setattr(frames, "unpack", lambda data: strict(data) or strict(bytes(data)[:-1]))
    with pytest.raises(SystemExit, match="expected None"):
        fuzz_frames.fuzz(10_000, seed=1)
