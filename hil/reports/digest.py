"""All that a page draws of a record, from one pass in which memory holds one batch of rows."""

from dataclasses import dataclass

import numpy as np

from fcs.signals import Signal, is_laws, lookup
from hil.reports import signals
from hil.reports.decimation import Curve, Values, decimate
from plant_server.record.rows import Columns, release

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


def digest(name: str, columns: Columns) -> Digest:
    rows, rate_hz = columns.rows, columns.rate_hz
    end_s = float(rows["tick"][-1] + 1) / rate_hz if len(rows) else 0.0
    pieces: dict[Signal, list[Curve]] = {
        signal: [] for signal in (*signals.ALL, *map(lookup, filter(is_laws, columns.names)))
    }
    latencies = {signal: np.zeros(len(LATENCY_EDGES_US) - 1) for signal in signals.TIMINGS}
    untimely = {mark: Curve(np.full(BUCKETS, np.inf), np.zeros(BUCKETS)) for mark in UNTIMELY}
    for batch in columns.batches(BATCH):
        time_s = batch["time_s"]
        for signal, parts in pieces.items():
            values = np.array(batch[signal.name], np.float64)
            parts.append(decimate(Curve(time_s, values), -(-BUCKETS * len(values) // len(rows))))
            if signal in latencies:
                measured = values[~np.isnan(values)].clip(*LATENCY_EDGES_US[[0, -1]])
                latencies[signal] += np.histogram(measured, LATENCY_EDGES_US)[0]
        for mark, (earliest, count) in untimely.items():
            times = time_s[batch[mark] > 0]
            stretch = (times / end_s * BUCKETS).astype(int).clip(0, BUCKETS - 1)
            np.minimum.at(earliest, stretch, times)
            np.add.at(count, stretch, 1)
        release(rows)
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
