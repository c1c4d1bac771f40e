"""Publishes rows as flat msgpack maps, which PlotJuggler's ZeroMQ source reads."""

from contextlib import ExitStack

import msgpack
import numpy as np
import zmq

from fcs.link import endpoints, sockets
from plant_server.record.rows import Columns, Rows, RowType, irregular, packed
from plant_server.scenario.spec import Scenario

# If a subscriber falls this many messages behind, further messages to it are dropped. Others are unaffected.
QUEUE = 1000


class Publisher:
    def __init__(self, stack: ExitStack, endpoint: str, scenario: Scenario) -> None:
        self._shown_hz = scenario.telemetry.rate_hz
        self._rate_hz = scenario.rate_hz
        self._pack = msgpack.Packer().pack
        # A separate context gives telemetry its own I/O thread, since the link's is on the tick path.
        self._socket = stack.enter_context(stack.enter_context(zmq.Context()).socket(zmq.PUB))
        self._socket.sndhwm = QUEUE
        self._socket.linger = sockets.LINGER_MS
        self._socket.maxmsgsize = 1024
        self.endpoint = sockets.bind(stack, self._socket, endpoints.checked(endpoint, secured=False))

    def publish(self, rows: Rows, kind: RowType) -> None:
        slots, slots_before = ((rows["tick"] - back) * self._shown_hz // self._rate_hz for back in (0, 1))
        shown = irregular(rows) | (slots != slots_before)
        columns = Columns(np.frombuffer(packed(rows, kind, shown), kind), self._rate_hz)
        names = columns.names
        table = [columns[name].tolist() for name in names]
        for values in zip(*table, strict=True):
            fields = {name: value for name, value in zip(names, values, strict=True) if value == value}
            self._socket.send(self._pack({"timestamp": fields["time_s"]} | fields))
