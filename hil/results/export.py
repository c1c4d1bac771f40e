"""A record as a table for other tools, at full precision."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fcs.errors import InputError
from hil.files import replacing
from plant_server.record.reading import Record
from plant_server.record.rows import Columns

BATCH = 2**16


def export(record: Record, path: Path) -> None:
    writer = WRITERS.get(path.suffix.lower())
    if writer is None:
        raise InputError(f"{path}: the name must end in {', '.join(WRITERS)}")
    with replacing(path) as draft:
        writer(record, draft)


def _csv(record: Record, path: Path) -> None:
    from pyarrow import csv

    with path.open("wb") as file:
        file.write(",".join(record.columns.names).encode() + b"\n")  # Arrow would quote the names
        for batch in record.columns.batches(BATCH):
            csv.write_csv(_table(batch), file, csv.WriteOptions(include_header=False))


def _parquet(record: Record, path: Path) -> None:
    from pyarrow import parquet

    columns = record.columns
    schema = _table(Columns(columns.rows[:0], columns.rate_hz, columns.marks)).schema
    with parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for batch in columns.batches(BATCH):
            writer.write_table(_table(batch))


def _mat(record: Record, path: Path) -> None:
    from scipy.io import savemat

    with path.open("wb") as file:
        for name in record.columns.names:  # one at a time, so memory holds a single column
            savemat(file, {name: record.columns[name]}, oned_as="column")


def _table(columns: Columns) -> Any:
    import pyarrow

    return pyarrow.table({name: np.ascontiguousarray(columns[name]) for name in columns.names})


WRITERS: dict[str, Callable[[Record, Path], None]] = {".csv": _csv, ".parquet": _parquet, ".mat": _mat}
