"""Recorded rows: their layout, and their signals by name."""

import mmap
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fcs import signals
from fcs.signals import SIGNALS
from fcs.tables import suggestion
from plant_server.record import ring
from plant_server.record.ring import Flag, Ring

Rows = NDArray[np.void]
RowType = np.dtype[np.void]

MARKS = {
    "missed": Flag.MISSED,
    "slipped": Flag.SLIPPED,
    "late": Flag.LATE,
    "session_start": Flag.SESSION,
    "rejected": Flag.REJECTED,
    "waiting": Flag.WAITING,
}
REGULAR = Flag.ANSWERED | Flag.CONSUMED


def _columns() -> Iterator[tuple[str, str]]:
    """Yield each column's name and type. This raises at import if Row and the signal table disagree."""
    end = 0
    for field, (kind, offset, size) in ring.row_fields().items():
        if (offset, size) != (end, len(signals.FIELDS[field]) * np.dtype(kind).itemsize):
            raise ImportError(f"Row.{field} does not hold the columns of fcs/signals.py; rebuild")
        end += size
        yield from ((signal.name, kind) for signal in signals.FIELDS[field])


ROW: RowType = np.dtype(list(_columns()))


@cache
def row_type(law_signals: tuple[str, ...], *, measured: bool = True) -> RowType:
    """Return a row's dtype. Without sensor faults `measured` columns equal the states and are omitted."""
    fixed = ROW.descr if measured else ROW.descr[: -len(signals.MEASURED)]
    return np.dtype([*fixed, *((signals.LAW_PREFIX + name, "f8") for name in law_signals)])


def next_batch(source: Ring, law_signals: tuple[str, ...] | None) -> Rows:
    """Return the next rows, valid until the next call. There are none until `law_signals` is known."""
    return np.frombuffer(b"" if law_signals is None else source.next_batch(), row_type(law_signals or ()))


def state_bytes(rows: Rows) -> bytes:
    """Return the bytes of the true states, from which the trajectory's hash is computed."""
    return _part(rows, *ring.row_fields()["state"][1:]).tobytes()


def packed(rows: Rows, kind: RowType, kept: NDArray[np.bool_] | slice) -> bytes:
    """Return the `kept` rows as bytes of the type `kind`, which may omit the measurements."""
    own = rows.itemsize - ROW.itemsize
    if not own or kind.itemsize == rows.itemsize:
        return _part(rows, 0, kind.itemsize)[kept].tobytes()
    parts = _part(rows, 0, kind.itemsize - own)[kept], _part(rows, ROW.itemsize, own)[kept]
    return np.rec.fromarrays(parts).tobytes()


def irregular(rows: Rows) -> NDArray[np.bool_]:
    """Return a mask of the ticks with unusual flags. Thinning keeps them, so the record still replays."""
    return np.asarray(rows["flags"] != REGULAR)


def release(rows: Rows) -> None:
    """Release the mapped pages of `rows`, which count as this process's memory once they have been read."""
    owner: object = rows
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and not rows.flags.writeable:
        owner.madvise(mmap.MADV_DONTNEED)


def _part(rows: Rows, offset: int, size: int) -> Rows:
    return rows.getfield(np.dtype((np.void, size)), offset)


class Columns:
    """`columns["altitude_error_ft"]` is a stored or a derived signal of `rows`."""

    def __init__(
        self, rows: Rows, rate_hz: float, marks: Mapping[str, int] = MARKS, before: Rows | None = None
    ) -> None:
        """Rates need the row `before` the first. Without one, their first value is NaN."""
        self.rows, self.rate_hz, self.marks, self._before = rows, rate_hz, marks, before

    @property
    def names(self) -> list[str]:
        """The names of the columns in an export, which omits the derived signals."""
        stored = (name for name in self.rows.dtype.names or () if name != "flags")
        return [signals.TIME.name, *stored, *self.marks]

    @property
    def all_names(self) -> list[str]:
        """The names of all signals, including the derived ones."""
        stored = self.names
        return stored + [name for name, signal in SIGNALS.items() if signal.of in stored]

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return ((SIGNALS[name].of if name in SIGNALS else None) or name) in self.names

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name == signals.TIME.name:
            return np.asarray(self.rows["tick"] / self.rate_hz)
        if name in self.marks:
            return np.array(self.rows["flags"] & int(self.marks[name]) != 0, dtype=np.uint8)
        stored: Mapping[str, object] = self.rows.dtype.fields or {}
        if name in stored:
            return self.rows[name]
        signal = SIGNALS.get(name)
        if signal is None or signal.of is None or signal.of not in stored:
            raise KeyError(f"no signal {name}{suggestion(name, filter(self.__contains__, SIGNALS))}")
        values: NDArray[Any] = self.rows[signal.of]
        with np.errstate(all="ignore"):  # a law's estimates may overflow
            if signal.minus:
                values = values - self.rows[signal.minus]
            if signal.rate:
                values = self._steps(signal.of) * self.rate_hz
                if not self._is_unbroken():
                    values /= self._steps("tick")
            return values if signal.scale == 1 else values * signal.scale

    def part(self, first: int, stop: int) -> "Columns":
        before = self.rows[first - 1 : first] if first else self._before
        return Columns(self.rows[first:stop], self.rate_hz, self.marks, before)

    def batches(self, size: int) -> Iterator["Columns"]:
        return (self.part(first, first + size) for first in range(0, len(self.rows), size))

    def _is_unbroken(self) -> bool:
        """Whether every row is one tick after the one before."""
        ticks = self.rows["tick"]
        if self._before is None or not len(ticks):
            return False
        return bool(ticks[-1] - self._before["tick"][0] == len(ticks))

    def _steps(self, name: str) -> NDArray[np.float64]:
        values, steps = self.rows[name], np.empty(len(self.rows))
        np.subtract(values[1:], values[:-1], out=steps[1:])
        steps[:1] = np.nan if self._before is None else values[:1] - self._before[name]
        return steps
