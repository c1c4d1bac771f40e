"""Empties the ring off the tick thread: hashes every tick, thins, and feeds the sink and telemetry."""

import hashlib
import math

import numpy as np

from plant_server.flight.flight import Flight
from plant_server.record import run_folder
from plant_server.record.sinks import Sink
from plant_server.record.telemetry import Publisher
from plant_server.scenario.plan import Plan

BATCHES_AT_A_TIME = 64  # then the caller can show progress


class Recorder:
    def __init__(self, plan: Plan, flight: Flight, sink: Sink, publisher: Publisher | None) -> None:
        self.digest = hashlib.sha256()
        self._refused_bytes = 0
        self._flight = flight
        self._sink = sink
        self._publisher = publisher
        self._kind = run_folder.row_type(plan)
        self._thinnings = [plan.scenario.record.every, *([publisher.every] if publisher else [])]
        self._dropping = False

    @property
    def dropped_rows(self) -> int:
        """Once the sink is closed. A row that was cut short counts."""
        return math.ceil((self._refused_bytes + self._sink.lost_bytes) / self._kind.itemsize)

    def drain(self) -> bool:
        """Take what is ready. True if there may be more."""
        for _ in range(BATCHES_AT_A_TIME):
            if self._sink.error:
                self._flight.stop()  # flying on would leave a record with its end missing
            states, kept, *watched = self._flight.ring.take(self._kind.itemsize, *self._thinnings)
            if not states:
                return False
            self.digest.update(states)
            if kept:
                self._keep(kept)
            if self._publisher:
                self._publisher.publish(np.frombuffer(watched[0], self._kind))
        return True

    def _keep(self, batch: bytes) -> None:
        if self._sink.rows(batch):
            self._dropping = False
            return
        if not self._dropping:
            self._sink.event({"event": "gap", "tick": int(np.frombuffer(batch, self._kind)["tick"][0])})
        self._refused_bytes += len(batch)
        self._dropping = True
