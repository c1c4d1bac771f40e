"""Flies the real plant server on a fake clock, against a controller whose timing a test scripts."""

from contextlib import ExitStack
from pathlib import Path
from unittest.mock import Mock

import msgpack
import zmq
from tools.harness import FakeClock

from fcs.link import frames, handshake
from fcs.link.datagrams import DatagramWire
from fcs.link.sockets import Link
from fcs.loop.pilot import Pilot
from hil.flying.prepare import prepare
from hil.results.run import open_run
from plant_server.flight.conduct import Conductor
from plant_server.server.server import Server
from tests.support.peers import Peer
from tools import harness

MS = 1_000_000


class Script(FakeClock):
    """By default it answers each frame at once with the scenario's law. Override `on_frame` to differ.

    The sockets are inproc, where a message can be read as soon as it is sent, so nothing races.
    """

    def __init__(self, stalls=None):
        self.stalls = dict(stalls or {})  # tick: how late the host wakes the plant for it
        self.sent_at = {}
        self.tick = -1
        self.retune_schedule = []

    def fly(self, overrides, mode="realtime", out="fake"):
        self.setup = prepare(None, {"duration_s": 0.3} | overrides)
        with ExitStack() as stack:
            context = stack.enter_context(zmq.Context())
            plant, own, other = (
                stack.enter_context(context.socket(kind)) for kind in (zmq.ROUTER, zmq.DEALER, zmq.DEALER)
            )
            plant.linger = 0
            plant.bind("inproc://link")
            own.connect("inproc://link")
            other.connect("inproc://link")
            self.peer, self.stranger = Peer(own), Peer(other)
            self.on_start()
            server = Server(
                self.setup.plan,
                mode,
                Link(DatagramWire(plant), "inproc://link", set()),
                self,
                Mock(granted={}),
            )
            Conductor(stack, server, lambda event: None).into_folder(Path(out))
        return open_run(out)

    def on_start(self):
        self.hello()

    def on_frame(self, frame):
        self.send(self.answer(frame))

    def hello(self):
        self.send(handshake.encode(self.setup.controller.hello()))

    def answer(self, frame):
        return harness.pack_command(self.pilot.step(frame))

    def send(self, data):
        self.peer.send_raw([data])

    def after(self, wait_ns, action):
        self.retune_schedule.append((self.now_ns + wait_ns, action))
        self.retune_schedule.sort(key=lambda entry: entry[0])

    def on_sleep(self, until_ns):
        if self.peer.pending():
            self._take(self.peer.socket.recv())
        elif self.retune_schedule and self.retune_schedule[0][0] <= until_ns:
            due, action = self.retune_schedule.pop(0)
            self.now_ns = max(self.now_ns, due)
            action()
        else:
            self.now_ns = until_ns + self.stalls.pop(self.tick + 1, 0)

    def _take(self, data):
        if frame := frames.unpack(data):
            self.tick = frame["tick"]
            self.sent_at[self.tick] = self.now_ns
            self.on_frame(frame)
        elif msgpack.unpackb(data)["type"] == "welcome":
            self.session = handshake.decode(data)
            self.pilot = Pilot(self.setup.controller.build(self.session), self.session)


class Tardy(Script):
    """Skips some frames, and takes a set time over others."""

    def __init__(self, skipped=(), takes_ns=None, stalls=None):
        super().__init__(stalls)
        self.skipped, self.takes_ns, self.free_at = skipped, takes_ns or {}, 0

    def on_frame(self, frame):
        if self.tick not in self.skipped:
            answer = self.answer(frame)
            self.free_at = max(self.free_at, self.now_ns + self.takes_ns.get(self.tick, 0))
            self.after(self.free_at - self.now_ns, lambda: self.send(answer))


class Dying(Tardy):
    """Answers no frame from `tick` on, and says hello again `returns_ns` later, if ever."""

    def __init__(self, tick, returns_ns=None, **timing):
        super().__init__(**timing)
        self.dies_at, self.returns_ns = tick, returns_ns

    def on_frame(self, frame):
        if self.tick == self.dies_at and self.returns_ns:
            self.after(self.returns_ns, self.hello)
        if self.tick < self.dies_at or self.session.tick:
            super().on_frame(frame)
