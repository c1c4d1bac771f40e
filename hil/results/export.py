"""A record as a table for other tools, at full precision."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fcs.errors import InputError
from hil.files import replacing
from plant_server.record import columns
from plant_server.record.run_folder import Rows

BATCH = 2**16


def export(rows: Rows, rate_hz: float, path: Path) -> None:
    writer = WRITERS.get(path.suffix.lower())
    if writer is None:
        raise InputError(f"{path}: the name must end in {', '.join(WRITERS)}")
    with replacing(path) as draft:
        writer(rows, rate_hz, draft)


def _csv(rows: Rows, rate_hz: float, path: Path) -> None:
    from pyarrow import csv

    with path.open("wb") as file:
        file.write(",".join(columns.names(rows)).encode() + b"\n")  # Arrow would quote the names
        for first in range(0, len(rows), BATCH):
            csv.write_csv(
                _table(rows[first : first + BATCH], rate_hz), file, csv.WriteOptions(include_header=False)
            )


def _parquet(rows: Rows, rate_hz: float, path: Path) -> None:
    from pyarrow import parquet

    with parquet.ParquetWriter(path, _table(rows[:0], rate_hz).schema, use_dictionary=False) as writer:
        for first in range(0, len(rows), BATCH):
            writer.write_table(_table(rows[first : first + BATCH], rate_hz))


def _mat(rows: Rows, rate_hz: float, path: Path) -> None:
    from scipy.io import savemat

    with path.open("wb") as file:
        for name in columns.names(rows):  # one at a time, so memory holds a single column
            savemat(file, {name: columns.column(rows, name, rate_hz)}, oned_as="column")


def _table(rows: Rows, rate_hz: float) -> Any:
    import pyarrow

    return pyarrow.table(
        {name: np.ascontiguousarray(columns.column(rows, name, rate_hz)) for name in columns.names(rows)}
    )


WRITERS: dict[str, Callable[[Rows, float, Path], None]] = {".csv": _csv, ".parquet": _parquet, ".mat": _mat}
