"""A record as a table for other tools, at full precision."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from fcs.errors import InputError
from fcs.signals import SIGNALS
from hil.files import replacing
from hil.tabular import as_data_frame, with_units
from plant_server.record import run_folder, stored
from plant_server.record.reading import Record
from plant_server.record.rows import Columns

BATCH = 2**16


def export(record: Record, path: Path) -> None:
    writer = WRITERS.get(path.suffix.lower())
    if writer is None:
        raise InputError(f"{path}: the name must end in {', '.join(WRITERS)}")
    with replacing(path) as draft:
        writer(record, draft)


def data_frame(record: Record) -> Any:
    columns = {name: record.columns[name] for name in record.columns.names}
    return as_data_frame(columns, _units(record), _about(record))


def _units(record: Record) -> dict[str, str]:
    return {name: SIGNALS[name].unit if name in SIGNALS else "" for name in record.columns.names}


def _about(record: Record) -> dict[str, str]:
    """What was flown and how it came out, as the texts of the run folder's files."""
    texts = record.plan_texts()
    return {
        "scenario": texts[run_folder.SCENARIO],
        "vehicle": texts[run_folder.VEHICLE],
        "summary": stored.text(record.summary),
    }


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
    schema = with_units(schema, _units(record), _about(record))
    with parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for batch in columns.batches(BATCH):
            writer.write_table(_table(batch))


def _mat(record: Record, path: Path) -> None:
    from scipy.io import savemat

    with path.open("wb") as file:
        for name in record.columns.names:  # one at a time, so memory holds a single column
            savemat(file, {name: record.columns[name]}, oned_as="column")
        savemat(file, {"units": _units(record), **_about(record)}, long_field_names=True)


def _table(columns: Columns) -> Any:
    import pyarrow

    return pyarrow.table({name: np.ascontiguousarray(columns[name]) for name in columns.names})


WRITERS: dict[str, Callable[[Record, Path], None]] = {".csv": _csv, ".parquet": _parquet, ".mat": _mat}
