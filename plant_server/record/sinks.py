"""Where the rows and events of a flight go: to memory, or to disk on a thread of their own."""

import queue
import threading
from abc import ABC, abstractmethod
from collections import deque
from pathlib import Path
from typing import BinaryIO

import numpy as np

from plant_server.record import run_folder, stored
from plant_server.record.events import Event, Session
from plant_server.record.rows import Rows, RowType
from plant_server.scenario.plan import Plan


class Sink(ABC):
    error: str | None = None
    lost_bytes = 0  # of rows that it took, and then could not write

    @abstractmethod
    def rows(self, batch: bytes) -> bool:
        """False if the batch had to be dropped."""

    @abstractmethod
    def event(self, event: Event) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Returns once all that it took is written."""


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
    """When the disk falls behind, real time drops rows, and the other modes wait."""

    def __init__(self, folder: Path, plan: Plan, *, may_drop: bool, backlog: int | None = None) -> None:
        self._unconfirmed: Plan | None = plan  # until a session says which controller flies it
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
                    while self._events:  # first, so that no row on disk lacks its session
                        event = self._events.popleft()
                        if self._unconfirmed and isinstance(event, Session):
                            run_folder.confirm(self._unconfirmed, event, folder)
                            self._unconfirmed = None
                        _put(events, stored.line(event))
                    try:
                        _put(ticks, batch or b"")
                    finally:
                        self._written_bytes = ticks.tell()
        except OSError as error:
            self.error = f"the record could not be written to {folder}: {error.strerror}"
            while batch is not None:
                batch = self._batches.get()


def _put(file: BinaryIO, data: bytes) -> None:
    """Unbuffered: once the kernel has it, it survives the death of this process."""
    while data:
        data = data[file.write(data) :]
