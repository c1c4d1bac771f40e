"""Reduces a record to what a page draws, in one pass that holds one batch of rows in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fcs.signals import Signal, is_law_signal, lookup
from hil.reports import signals
from hil.reports.sketch import Curve, Sketch, Sketcher, Values, block_size
from plant_server.record.rows import Columns, release

PAGE_POINTS = 380_000  # of all curves together, which is about 8 MB
LEAST_POINTS, MOST_POINTS = 4000, 8000  # of one curve
STRETCHES = 1000  # time bins for counting misses and slips: about one for each pixel across a page
BATCH = 2**14
LATENCY_EDGES_US = np.logspace(-2, 8, 10 * 20 + 1)
UNTIMELY = ("missed", "slipped")


class Source(NamedTuple):
    """What is digested."""

    name: str
    law: str | None
    columns: Columns
    every: int = 1  # the record's thinning


@dataclass(frozen=True)
class Digest:
    name: str
    law: str | None
    thinned: bool
    start_s: float
    end_s: float
    curves: dict[Signal, Sketch]  # signals with no values are left out
    latencies: dict[Signal, Values]  # ticks between each pair of LATENCY_EDGES_US
    # A row for each time bin with misses or slips: the first one's time, the last one's, and the count.
    untimely: dict[str, Values]


def for_page(source: Source, flights: int = 1) -> Digest:
    """Digest every signal, with fewer points per curve the more `flights` share the page."""
    shown = [*signals.ALL, *map(lookup, filter(is_law_signal, source.columns.names))]
    points = min(max(PAGE_POINTS // (flights * len(shown)), LEAST_POINTS), MOST_POINTS)
    return digest(source, shown, points)


def digest(source: Source, shown: Sequence[Signal], points: int) -> Digest:
    name, law, columns, every = source
    rows = columns.rows
    start_s, end_s = (
        ((rows["tick"][[0, -1]] + [0, 1]) / columns.rate_hz).tolist() if len(rows) else (0.0, 0.0)
    )
    sketchers = {signal: Sketcher(len(rows), points) for signal in shown}
    latencies = {signal: np.zeros(len(LATENCY_EDGES_US) - 1) for signal in signals.TIMINGS}
    untimely = {mark: np.tile([[np.inf], [0], [0]], STRETCHES) for mark in UNTIMELY}
    size, last_s = block_size(len(rows), points), start_s
    for batch in columns.batches(max(1, BATCH // size) * size):
        time_s = batch["time_s"]
        after_gaps = np.flatnonzero(np.diff(time_s, prepend=last_s) * columns.rate_hz > every + 0.5)
        last_s = time_s[-1]
        for signal, sketcher in sketchers.items():
            values = np.array(batch[signal.name], np.float64)
            if signal in latencies:
                measured = values[~np.isnan(values)].clip(*LATENCY_EDGES_US[[0, -1]])
                latencies[signal] += np.histogram(measured, LATENCY_EDGES_US)[0]
            values[after_gaps] = np.nan  # so that no line crosses rows that were dropped
            sketcher.see(Curve(time_s, values))
        for mark, (earliest, latest, count) in untimely.items():
            times = time_s[batch[mark] > 0]
            stretch = (times / end_s * STRETCHES).astype(int).clip(0, STRETCHES - 1)
            np.minimum.at(earliest, stretch, times)
            np.maximum.at(latest, stretch, times)
            np.add.at(count, stretch, 1)
        release(rows)
    curves = {signal: sketcher.finish() for signal, sketcher in sketchers.items()}
    return Digest(
        name,
        law,
        every > 1,
        start_s,
        end_s,
        {signal: one for signal, one in curves.items() if len(one.band.x) or np.isfinite(one.line.y).any()},
        {signal: counts for signal, counts in latencies.items() if counts.any()},
        {mark: bins.T[bins[2] > 0] for mark, bins in untimely.items() if bins[2].any()},
    )
