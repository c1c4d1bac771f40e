"""All that a page draws of a record, from one pass in which memory holds one batch of rows."""

import mmap
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from hil.reports import signals
from hil.reports.decimation import Curve, Values, decimate
from hil.reports.signals import Signal
from plant_server.record import columns
from plant_server.record.run_folder import Rows

BUCKETS = 1000  # about one for each pixel of a panel as wide as the page
BATCH = 2**14
LATENCY_EDGES_US = np.logspace(-2, 8, 10 * 20 + 1)
UNTIMELY = ("missed", "slipped")


@dataclass(frozen=True)
class Digest:
    name: str
    end_s: float
    curves: dict[Signal, Curve]  # without the signals that never came
    latencies: dict[Signal, Values]  # ticks between each pair of LATENCY_EDGES_US
    untimely: dict[str, Curve]  # in each stretch that has such ticks: the first one's time, and how many


def digest(name: str, rows: Rows, rate_hz: float) -> Digest:
    end_s = float(rows["tick"][-1] + 1) / rate_hz if len(rows) else 0.0
    pieces: dict[Signal, list[Curve]] = {signal: [] for signal in signals.ALL}
    latencies = {signal: np.zeros(len(LATENCY_EDGES_US) - 1) for signal in signals.TIMINGS}
    untimely = {mark: Curve(np.full(BUCKETS, np.inf), np.zeros(BUCKETS)) for mark in UNTIMELY}
    for first in range(0, len(rows), BATCH):
        lead = min(first, 1)  # a rate needs the row before
        column = _reader(rows[first - lead : first + BATCH], rate_hz)
        time_s = column("time_s")[lead:]
        for signal, parts in pieces.items():
            values = signal.of(column)[lead:]
            parts.append(decimate(Curve(time_s, values), -(-BUCKETS * len(values) // len(rows))))
            if signal in latencies:
                measured = values[~np.isnan(values)].clip(*LATENCY_EDGES_US[[0, -1]])
                latencies[signal] += np.histogram(measured, LATENCY_EDGES_US)[0]
        for mark, (earliest, count) in untimely.items():
            times = time_s[column(mark)[lead:] > 0]
            stretch = (times / end_s * BUCKETS).astype(int).clip(0, BUCKETS - 1)
            np.minimum.at(earliest, stretch, times)
            np.add.at(count, stretch, 1)
        _release(rows)
    joined = {
        signal: Curve(*map(np.concatenate, zip(*parts, strict=True)))
        for signal, parts in pieces.items()
        if any(np.isfinite(part.y).any() for part in parts)
    }
    return Digest(
        name,
        end_s,
        {signal: decimate(curve, 2 * BUCKETS) for signal, curve in joined.items()},
        {signal: counts for signal, counts in latencies.items() if counts.any()},
        {mark: Curve(x[count > 0], count[count > 0]) for mark, (x, count) in untimely.items() if count.any()},
    )


def _reader(batch: Rows, rate_hz: float) -> Callable[[str], Values]:
    return cache(lambda name: np.array(columns.column(batch, name, rate_hz), np.float64))


def _release(rows: Rows) -> None:
    """Mapped pages that were read count as this process's memory until they are handed back."""
    owner: object = rows
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if isinstance(owner, mmap.mmap) and not rows.flags.writeable:
        owner.madvise(mmap.MADV_DONTNEED)
