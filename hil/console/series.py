"""Reads the charts' curves from the run folder, so that the plant does no work for them."""

from bisect import bisect_left
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta

from fcs.errors import InputError
from fcs.signals import TIME, lookup
from plant_server.record.reading import read_header, read_rows
from plant_server.record.rows import Columns

BUCKETS = 400  # across a chart
MOST_ROWS = 100_000  # for one answer; the page asks again for the rest
MOST_SIGNALS = 12


class Query(msgspec.Struct):
    signals: str  # with commas between them
    window_s: Annotated[float, Meta(gt=0, le=1e6)]
    first: Annotated[int, Meta(ge=0, le=2**53)] = 0  # the first bucket that the page wants


def titles(folder: Path) -> dict[str, str]:
    """Return the title of every signal that can be charted, keyed by its name."""
    names = _columns(folder).all_names
    return {name: lookup(name).title for name in names if name not in (TIME.name, "tick")}


def read(folder: Path, query: Query) -> dict[str, Any]:
    """Return the minimum and maximum of each bucket of ticks, so that no peak is lost."""
    columns, names = _columns(folder), query.signals.split(",") if query.signals else []
    if len(names) > MOST_SIGNALS or not all(name in columns for name in names):
        raise InputError(f"signals: expected up to {MOST_SIGNALS} signals of this run")
    ticks, rate_hz = columns.rows["tick"], columns.rate_hz
    size = min(max(1, round(query.window_s * rate_hz / BUCKETS)), MOST_ROWS // 2)
    newest = int(ticks[-1]) if len(ticks) else 0
    first = max(query.first, (newest - round(query.window_s * rate_hz)) // size)
    start = bisect_left(ticks, first * size)
    part = columns.part(start, start + MOST_ROWS)
    buckets, edges = np.unique(part["tick"] // size, return_index=True)
    curves = {}
    for name in names:
        values = part[name].astype(float)
        curves[name] = [extreme.reduceat(values, edges).tolist() for extreme in (np.fmin, np.fmax)]
    more = start + MOST_ROWS < len(ticks)
    return {"buckets": buckets.tolist(), "bucket_s": size / rate_hz, "curves": curves, "more": more}


def _columns(folder: Path) -> Columns:
    header = read_header(folder)
    return Columns(read_rows(folder, header), header.rate_hz)
