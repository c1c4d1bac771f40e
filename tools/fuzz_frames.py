"""Passes mutated frames through the decoders, and compares each result with the msgpack package's.

`make test-fuzz` runs this against a sanitizer build.
"""

import argparse
import ctypes
import math
import random
import select
import socket
import struct
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import msgpack
import zmq
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305

from fcs.link import frames, handshake
from fcs.link.datagrams import DatagramWire, has_aes_gcm
from tools import harness

LARGEST = 2**53
FORMATS = dict(zip(range(0xCA, 0xD4), "fdBHIQbhiq", strict=True))  # msgpack's number tags, for struct
EDGES = (-2, -1, 0, 1, 2, 2047, 2048, 0.5, -0.0, LARGEST, LARGEST + 2, 2**64 - 1, -(2**63), 1e300)
NOT_NUMBERS = (math.nan, math.inf, -math.inf, None, True, "1", b"1", [], {})
TAGS = (0x00, 0x7F, 0x80, 0x90, 0x92, 0x97, 0x9F, 0xC0, 0xC1, *FORMATS, 0xDC, 0xDD, 0xDE, 0xDF, 0xFF)
MAPS = (
    handshake.Hello(1, "dnn", {"k": 0.4, "scale": [1.0, 2.0], "weights": [[0.0]]}),
    handshake.Welcome(1, 7, "realtime", 1000.0, 1, 0, (0.26, 0.11), (0.05, -0.35), (1.5, 0.35)),
    handshake.Refused("busy"),
    handshake.Ping(),
    handshake.End(7, "completed"),
    handshake.Bye(7, {"dropped": {"late": 1}, "realtime": {"refused": ["pin"]}}),
)

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.malloc.argtypes = [ctypes.c_size_t]
libc.free.argtypes = [ctypes.c_void_p]


def expected(data: bytes) -> dict[str, Any] | None:
    """What docs/protocol.md makes of `data`, in the form of `frames.unpack`."""
    try:
        match msgpack.unpackb(data):
            case [kind, session, tick, sample_tick, valid, state, reference] if _number(kind) == 1:
                sample = {"valid": _whole(valid, 0, 2047), "state": _numbers(state, 11)}
                sample["reference"] = finite = _numbers(reference, 6)
                rest = {"sample_tick": _whole(sample_tick, -1, _number(tick)), "sample": sample}
            case [kind, session, tick, previous, command, *more] if _number(kind) == 2 and len(more) <= 5:
                finite, (rejected, missing, skipped) = [], [*more[2:], *(0, 0, [])[len(more[2:]) :]]
                rest = {
                    "previous": _whole(previous, -1, _number(tick) - 1),
                    "command": _numbers(command, 2),
                    "execution_ns": _number(more[0]) if more else math.nan,
                    "telemetry": _numbers(more[1], 13) if more[1:2] not in ([], [[]]) else [math.nan] * 13,
                    "signals": [],
                    "rejected": bool(_whole(rejected, 0, 1)),
                    "missing": _whole(missing, 0, 2047),
                    "skipped": _runs(skipped, _number(tick) - 1),
                }
            case _:
                return None
        head = {"session": _whole(session, 0, LARGEST), "tick": _whole(tick, 0, LARGEST)}
    except (ValueError, OverflowError):
        return None
    return head | rest if all(map(math.isfinite, finite)) else None


def _number(value: object) -> float:
    if type(value) not in (int, float):
        raise ValueError(value)
    return float(value)


def _whole(value: object, low: float, high: float) -> int:
    number = _number(value)
    if not (low <= number <= high and number.is_integer()):
        raise ValueError(value)
    return int(number)


def _numbers(values: object, count: int) -> list[float]:
    if type(values) is not list or len(values) != count:
        raise ValueError(values)
    return [_number(value) for value in values]


def _runs(ends: object, latest: float) -> list[list[int]]:
    if type(ends) is not list or len(ends) % 2 or len(ends) > 64:
        raise ValueError(ends)
    return [[_whole(end, 0, latest) for end in pair] for pair in zip(ends[::2], ends[1::2], strict=True)]


def spellings(number: float) -> list[bytes]:
    """Every msgpack encoding that holds `number` exactly."""
    if math.isfinite(number) and number == int(number):
        number = int(number)
    found = [struct.pack("b", number)] if type(number) is int and -32 <= number < 128 else []
    for tag, code in FORMATS.items():
        try:
            packed = struct.pack(">" + code, number)
        except (struct.error, OverflowError):
            continue
        if struct.unpack(">" + code, packed)[0] == number or math.isnan(number):
            found.append(bytes([tag]) + packed)
    return found


def spell(value: object, chance: random.Random) -> bytes:
    """`value` in msgpack, with any array header and any number type that holds it."""
    if type(value) is list:
        size = len(value)
        headers = (bytes([0x90 + size]), struct.pack(">BH", 0xDC, size), struct.pack(">BI", 0xDD, size))
        return chance.choice(headers) + b"".join(spell(item, chance) for item in value)
    return chance.choice(spellings(value)) if type(value) in (int, float) else msgpack.packb(value)


def seed_frame(chance: random.Random) -> bytes:
    """A frame that is valid, or wrong in one slot."""

    def numbers(count: int) -> list[float]:
        return [chance.choice((chance.uniform(-1e5, 1e5), chance.randint(-200, 200))) for _ in range(count)]

    tick = chance.getrandbits(chance.randint(1, 53))
    head = [chance.getrandbits(31), tick, max(-1, tick - chance.randint(1, 3))]
    sensor = [1, *head, chance.getrandbits(11), numbers(11), numbers(6)]
    skipped = [chance.randrange(tick or 1) for _ in range(2 * chance.randint(0, 3))]
    trouble = [chance.getrandbits(1), chance.getrandbits(11), skipped]
    command = [2, *head, numbers(2), *numbers(1), numbers(13), *trouble][: chance.randint(5, 10)]
    frame = chance.choice((sensor, command))
    if chance.random() < 0.3:
        inside = chance.choice([frame, *(item for item in frame if type(item) is list and item)])
        inside[chance.randrange(len(inside))] = chance.choice((*EDGES, *NOT_NUMBERS, tick, tick + 1))
    return spell(frame, chance)


def mutate(seed: bytes, other: bytes, chance: random.Random) -> bytes:
    data = bytearray(seed)
    for _ in range(chance.choice((1, 1, 1, 2, 4))):
        at = chance.randrange(len(data) + 1)
        match chance.randrange(7):
            case 0 if at < len(data):
                data[at] ^= 1 << chance.randrange(8)
            case 1:
                data[at : at + 1] = [chance.choice(TAGS)]
            case 2:
                data[at : at + 8] = chance.randbytes(8)
            case 3:
                del data[at:]
            case 4:
                del data[at : at + chance.randint(1, 9)]
            case 5:
                data[at:at] = chance.randbytes(chance.randint(1, 9))
            case _:
                data[at:] = other[at:]
    return bytes(data)


def unpack_exactly(data: bytes) -> dict[str, Any] | None:
    """Decode from a heap block of exactly this size: a bytes object's terminator would hide an over-read."""
    address = libc.malloc(len(data))
    try:
        ctypes.memmove(address, data, len(data))
        return frames.unpack((ctypes.c_char * len(data)).from_address(address))
    finally:
        libc.free(address)


def fuzz(count: int, seed: int) -> Counter[str]:
    """How many inputs each decoder accepted. Exits at the first disagreement."""
    chance, tally = random.Random(seed), Counter[str]()
    maps = [handshake.encode(message) for message in MAPS]
    for index in range(count):
        if index % 1000 == 0:
            seeds = [seed_frame(chance) for _ in range(54)] + maps
        data = mutate(chance.choice(seeds), chance.choice(seeds), chance)
        found, wanted = unpack_exactly(data), expected(data)
        if found != wanted and repr(found) != repr(wanted):  # as text, nan equals nan
            sys.exit(f"input {index}: {data.hex()}\ndecoded  {found}\nexpected {wanted}")
        decoded = handshake.decode(data)
        message = None if isinstance(decoded, handshake.Malformed) else decoded
        if found and message:
            sys.exit(f"input {index}: {data.hex()} is both a frame and {message}")
        tally["frames" if found else "maps" if message else "rejected"] += 1
    return tally


def fuzz_datagrams(count: int, seed: int, aes_gcm: bool = False) -> int:
    """Send mutated UDP datagrams, and count those accepted. Exits unless they were just the valid ones."""
    chance, opened, key = random.Random(seed), 0, bytes(range(32))
    with (
        zmq.Context() as context,
        context.socket(zmq.ROUTER) as session,
        socket.socket(type=socket.SOCK_DGRAM) as plant,
        socket.socket(type=socket.SOCK_DGRAM) as peer,
    ):
        plant.bind(("127.0.0.1", 0))
        wire, cipher, last = DatagramWire(session), (AESGCM if aes_gcm else ChaCha20Poly1305)(key), b""
        wire.open(plant, bytes(32), key, aes_gcm)
        for counter in range(1, count + 1):
            frame = seed_frame(chance)
            sealed = counter.to_bytes(8, "little") + cipher.encrypt(
                counter.to_bytes(12, "little"), frame, None
            )
            data = chance.choice([sealed, last, sealed * 200, mutate(sealed, last, chance)])[:60_000]
            peer.sendto(data, plant.getsockname())
            select.select([plant], [], [], 5)
            found = harness.take_frame(wire)
            if found != (frame if data == sealed else None):
                sys.exit(f"datagram {counter}: {data.hex()} gave {found!r}")
            last, opened = (sealed, opened + 1) if found else (last, opened)
    return opened


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sanitized", action="store_true", help="refuse a codec built without sanitizers")
    arguments = parser.parse_args()
    if arguments.sanitized and b"__asan_init" not in Path(frames.__file__).read_bytes():
        sys.exit(f"{frames.__file__} was built without HIL_SANITIZE=1")
    tally = fuzz(arguments.count, arguments.seed)
    print(f"{arguments.count:,} inputs, no disagreement:", ", ".join(f"{n:,} {k}" for k, n in tally.items()))
    sent = arguments.count // 5
    for aes_gcm in {False, has_aes_gcm()}:
        opened = fuzz_datagrams(sent, arguments.seed, aes_gcm)
        print(f"{sent:,} datagrams ({aes_gcm=}), of which just the {opened:,} sound ones opened")


if __name__ == "__main__":
    main()
