"""Empties the ring off the tick thread: hashes and judges every tick, then feeds the sink and telemetry."""

import hashlib
import math

from plant_server.flight.flight import Flight
from plant_server.record import past, rows, run_folder
from plant_server.record.events import Event, Gap
from plant_server.record.rows import Rows, RowType
from plant_server.record.sinks import Sink
from plant_server.record.summary import Recording
from plant_server.record.telemetry import Publisher
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import Scenario
from plant_server.verdict.judge import Judge

BATCHES_AT_A_TIME = 64  # limited so that the caller can show progress


class Recorder:
    def __init__(self, plan: Plan, flight: Flight, sink: Sink | None, publisher: Publisher | None) -> None:
        """Without a `sink`, nothing is kept."""
        self.judge = Judge(plan)
        self._kept_bytes = self._events = 0
        self.divergence: str | None = None  # how a branch differs from its parent, if it does
        self.digest = hashlib.sha256()
        self._refused_bytes = 0
        self._flight = flight
        self._sink = sink
        self._publisher = publisher
        self._plan = plan
        self._every = plan.scenario.record.every
        self._dropping = False

    @property
    def _kind(self) -> RowType:
        return run_folder.row_type(self._plan, self._flight.signals or ())

    @property
    def error(self) -> str | None:
        return self._sink.error if self._sink else None

    @property
    def dropped_rows(self) -> int:
        """The number of rows lost, counting a partly written one. It is final once the sink is closed."""
        lost_bytes = self._sink.lost_bytes if self._sink else 0
        return math.ceil((self._refused_bytes + lost_bytes) / self._kind.itemsize)

    def recording(self) -> Recording:
        written = self._kept_bytes // self._kind.itemsize - self.dropped_rows
        return Recording(self._every, self.dropped_rows, bool(self.error), written, self._events)

    def event(self, event: Event) -> None:
        if self._sink:
            self._sink.event(event)
            self._events += 1

    def amend(self, scenario: Scenario) -> None:
        self.judge.amend(scenario)
        if self._sink:
            self._sink.amend(scenario)

    def drain(self) -> bool:
        """Process the rows that are ready. Return True if there may be more."""
        for _ in range(BATCHES_AT_A_TIME):
            if self.error or self.divergence:
                self._flight.stop()  # flying on would leave a record with its end missing
            batch = rows.next_batch(self._flight.ring, self._flight.signals)
            if not len(batch):
                return False
            self.digest.update(rows.state_bytes(batch))
            self.judge.see(batch)
            if self._plan.past:
                self.divergence = self.divergence or past.divergence(self._plan.past, batch)
            if self._sink:
                self._keep(batch, self._sink)
            if self._publisher:
                self._publisher.publish(batch, self._kind)
        return True

    def _keep(self, batch: Rows, sink: Sink) -> None:
        first = int(batch["tick"][0])
        kept = rows.irregular(batch)
        kept[-first % self._every :: self._every] = True
        data = rows.packed(batch, self._kind, slice(None) if self._every == 1 else kept)
        if not data:
            return
        self._kept_bytes += len(data)
        if sink.rows(data):
            self._dropping = False
            return
        if not self._dropping:
            self.event(Gap(tick=first + int(kept.argmax())))
        self._refused_bytes += len(data)
        self._dropping = True
