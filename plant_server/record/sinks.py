"""Where the rows and events of a flight go: to memory, or to disk on a thread of their own."""

import queue
import threading
from abc import ABC, abstractmethod
from collections import deque
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from msgspec.structs import replace

from plant_server.record import run_folder, stored
from plant_server.record.events import Event, Session
from plant_server.record.rows import Rows, RowType
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import Scenario


class Sink(ABC):
    error: str | None = None
    lost_bytes = 0  # bytes of rows that were accepted but could not be written

    @abstractmethod
    def rows(self, batch: bytes) -> bool:
        """Store a batch of rows. Return False if it had to be dropped."""

    @abstractmethod
    def event(self, event: Event) -> None: ...

    def amend(self, scenario: Scenario) -> None:  # noqa: B027
        """Store a scenario that was changed in flight."""

    def close(self) -> None:  # noqa: B027
        """Return once everything that was accepted has been written."""


class MemorySink(Sink):
    def __init__(self, expected_bytes: int) -> None:
        self.events: list[Event] = []
        self._buffer = np.empty(expected_bytes, np.uint8)
        self._used = 0

    def rows(self, batch: bytes) -> bool:
        end = self._used + len(batch)
        if end > len(self._buffer):  # a thinned record also keeps its irregular ticks
            self._buffer = np.concatenate([self._buffer, np.empty(end, np.uint8)])
        self._buffer[self._used : end] = np.frombuffer(batch, np.uint8)
        self._used = end
        return True

    def event(self, event: Event) -> None:
        self.events.append(event)

    def view(self, kind: RowType) -> Rows:
        return self._buffer[: self._used].view(kind)


class DiskSink(Sink):
    """Writes a run folder. If the disk falls behind, real time drops rows, and the other modes wait."""

    def __init__(self, folder: Path, plan: Plan, *, may_drop: bool, backlog: int | None = None) -> None:
        self._plan = plan
        self._scenario = self._stored = plan.scenario
        self._controller: dict[str, Any] | None = None  # until a session says which one flies
        self._may_drop = may_drop
        self._taken_bytes = self._written_bytes = 0
        # Real time makes 20 batches a second, so its queue rides out a stall of 10 s.
        self._batches: queue.Queue[bytes | None] = queue.Queue(backlog or (200 if may_drop else 8))
        self._events: deque[Event] = deque()
        self._writer = threading.Thread(target=self._write, args=(folder,), name="record", daemon=True)
        self._writer.start()

    def rows(self, batch: bytes) -> bool:
        try:
            self._batches.put(batch, block=not self._may_drop)
        except queue.Full:
            return False
        self._taken_bytes += len(batch)
        return True

    def event(self, event: Event) -> None:
        self._events.append(event)

    def amend(self, scenario: Scenario) -> None:
        self._scenario = scenario

    def close(self) -> None:
        self._batches.put(None)
        self._writer.join()
        self.lost_bytes = self._taken_bytes - self._written_bytes

    def _write(self, folder: Path) -> None:
        batch: bytes | None = b""
        try:
            with (
                (folder / run_folder.TICKS).open("ab", buffering=0) as ticks,
                (folder / run_folder.EVENTS).open("ab", buffering=0) as events,
            ):
                while batch is not None:
                    try:
                        batch = self._batches.get(timeout=0.25)
                    except queue.Empty:
                        batch = b""
                    # Events go first, so that no row on disk lacks its session or change.
                    self._write_events_and_scenario(events, folder)
                    try:
                        _put(ticks, batch or b"")
                    finally:
                        self._written_bytes = ticks.tell()
        except OSError as error:
            self.error = f"the record could not be written to {folder}: {error.strerror}"
            while batch is not None:
                batch = self._batches.get()

    def _write_events_and_scenario(self, events: BinaryIO, folder: Path) -> None:
        while self._events:
            event = self._events.popleft()
            if self._controller is None and isinstance(event, Session):
                self._controller = run_folder.confirm(self._plan, event, folder)
            _put(events, stored.line(event))
        scenario = replace(self._scenario, controller=self._controller or self._scenario.controller)
        if scenario != self._stored:
            run_folder.rewrite(scenario, folder)
            self._stored = scenario


def _put(file: BinaryIO, data: bytes) -> None:
    """Write all of `data`, unbuffered, so that it survives the death of this process."""
    while data:
        data = data[file.write(data) :]
