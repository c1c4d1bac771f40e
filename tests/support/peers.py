"""Both ends of the link in plain pyzmq and msgpack, and the waits that tests of real processes need."""

import json
import time

import msgpack
import zmq

PATIENCE_S = 30
HELLO = {"type": "hello", "protocol": 1}
TRIM = [7820.0, 0.0, 85000.0, 0.03, 0.0, 1.5, 0.0, 1.2, 0.0, 1.3, 0.0]

# For tests that are not about timing: a stall of the host must not change their verdict.
LENIENT = {"link.hold_s": 10, "link.answer_timeout_s": 60, "limits.miss_and_slip_fraction": 10}

MALFORMED_FRAMES = [[b""], [b"\xc1"], [msgpack.packb([2, 1])], [msgpack.packb("text")], [b"two", b"parts"]]
MALFORMED_MAPS = [
    [b"\x80"],
    [b"\x8f\xa4type"],
    [b"\xdf\xff\xff\xff\xff"],
    [b"\x81\xa1a" * 300],
    [msgpack.packb({1: 2})],
    [msgpack.packb({"type": "hello"})],
    [msgpack.packb({"type": "unheard-of"})],
]
OVERSIZED = [b"\x97" + bytes(200_000)]


def settings(overrides):
    return [f"--set={key}={json.dumps(value)}" for key, value in overrides.items()]


def wait_until(condition):
    give_up = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < give_up, "the awaited event never came"
        time.sleep(0.005)
    return result


def read_until(stream, text):
    """The first line of a process's output that holds `text`."""
    seen = []
    for line in stream:
        if text in line:
            return line
        seen.append(line)
    raise AssertionError(f"the output ended without {text!r}: {seen}")


def welcome(session=7, **changes):
    fields = {"type": "welcome", "protocol": 1, "session": session, "mode": "lockstep", "rate_hz": 1000}
    limits = {"actuators": [0.3, 0.1], "minimum": [0.05, -0.3], "maximum": [1.5, 0.3]}
    return fields | {"delay_ticks": 1, "tick": 0} | limits | changes


def sensor_frame(tick, session=7):
    return [1, session, tick, tick, 0x7FF, TRIM, [TRIM[0], 0, 0, TRIM[2], 0, 0]]


class Peer:
    """A DEALER stands in for a controller, and a ROUTER for a plant that talks to its last sender."""

    def __init__(self, socket):
        self.socket = socket
        self.envelope = []
        socket.linger = 0
        socket.rcvtimeo = socket.sndtimeo = PATIENCE_S * 1000

    def send(self, message):
        self.send_raw([msgpack.packb(message)])

    def send_raw(self, parts):
        self.socket.send_multipart(self.envelope + parts)

    def receive(self):
        *self.envelope, data = self.socket.recv_multipart()
        return msgpack.unpackb(data)

    def expect(self, kind):
        """The next map of that type, or with "frame" the next frame."""
        give_up = time.monotonic() + PATIENCE_S
        while True:
            message = self.receive()
            if kind == (message["type"] if isinstance(message, dict) else "frame"):
                return message
            assert time.monotonic() < give_up, f"no {kind} came"

    def pending(self):
        return bool(self.socket.events & zmq.POLLIN)

    def hold_trim(self, session, report=None):
        """Answer every frame with the starting actuator positions, and return the plant's last word."""
        while True:
            message = self.receive()
            if isinstance(message, list):
                self.send([2, message[1], message[2], message[2] - 1, session["actuators"]])
            elif message["type"] == "end":
                self.send({"type": "bye", "session": message["session"], "report": report or {}})
                return message
