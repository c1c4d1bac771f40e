"""A controller that needs only pyzmq, msgpack and docs/protocol.md: standalone.py ENDPOINT"""

import math
import sys

import msgpack
import zmq

HELLO = msgpack.packb({"type": "hello", "protocol": 1, "law": "standalone-python"})
QUIET_MS = 200
PATIENCE_MS = 60_000
RIGID = 0b11111  # the validity bits of V, gamma, h, alpha and Q


class Session:
    """State feedback with integrators, which start so that the first command is the actuators' position."""

    def __init__(self, welcome: dict) -> None:
        self.welcome = welcome
        self.command = welcome["actuators"]
        self.integral: list[float] = []
        self.previous = self.newest_sample = -1

    def answer(self, frame: list) -> list | None:
        _, session, tick, sample_tick, valid, state, reference = frame
        if session != self.welcome["session"] or tick <= self.previous:
            return None
        if sample_tick > self.newest_sample and valid & RIGID == RIGID and math.isfinite(sum(state[:5])):
            self.newest_sample = sample_tick
            self.steer(state, reference)
        previous, self.previous = self.previous, tick
        return [2, session, tick, previous, self.command]

    def steer(self, state: list[float], reference: list[float]) -> None:
        speed, gamma, altitude, alpha, pitch_rate = state[:5]
        speed_ref, acceleration_ref, _, altitude_ref, climb_ref, _ = reference
        slow = speed_ref - speed
        steep = gamma - (climb_ref + 0.2 * (altitude_ref - altitude)) / speed
        feedback = (0.02 * acceleration_ref + 0.04 * slow, 30 * steep + 8.5 * alpha + 1.4 * pitch_rate)
        self.integral = self.integral or [self.command[i] - feedback[i] for i in (0, 1)]
        for i, rate in enumerate((0.02 * slow, 12 * steep)):
            wanted = self.integral[i] + feedback[i]
            self.command[i] = min(max(wanted, self.welcome["minimum"][i]), self.welcome["maximum"][i])
            if wanted == self.command[i]:
                self.integral[i] += rate / self.welcome["rate_hz"]


def fly(socket: zmq.Socket) -> int | str:
    session, quiet_ms = None, 0
    while quiet_ms < PATIENCE_MS:
        if not socket.poll(QUIET_MS):
            quiet_ms += QUIET_MS
            if socket.poll(0, zmq.POLLOUT):
                socket.send(HELLO)
            continue
        match message := msgpack.unpackb(socket.recv()):
            case [1, *_] if session and (answer := session.answer(message)):
                quiet_ms = 0
                socket.send(msgpack.packb(answer))
            case {"protocol": version} if version != 1:
                return f"the plant speaks version {version}, this controller version 1"
            case {"type": "welcome"}:
                session = Session(message)
            case {"type": "end", "outcome": "completed" | "failed" as outcome}:
                socket.send(msgpack.packb({"type": "bye", "session": message["session"]}))
                return 0 if outcome == "completed" else 1
    return "no plant has served this controller for a minute"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with zmq.Context() as context, context.socket(zmq.DEALER) as dealer:
        dealer.linger = QUIET_MS
        dealer.connect(sys.argv[1])
        sys.exit(fly(dealer))
