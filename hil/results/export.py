"""A record as a table for other tools, at full precision."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fcs.errors import InputError
from fcs.signals import SIGNALS
from hil.files import replacing
from hil.tabular import as_data_frame, with_units
from plant_server.record import run_folder, stored
from plant_server.record.reading import Record
from plant_server.record.rows import Columns
from plant_server.scenario.plan import Plan
from plant_server.world.schedule import Effect

BATCH = 2**16
FUEL = "fuel"


def export(record: Record, path: Path) -> None:
    writer = WRITERS.get(path.suffix.lower())
    if writer is None:
        raise InputError(f"{path}: the name must end in {', '.join(WRITERS)}")
    with replacing(path) as draft:
        writer(record, draft)


def data_frame(record: Record) -> Any:
    columns = {name: record.columns[name] for name in record.columns.names}
    columns[FUEL] = _fuel(record.columns, record.plan())
    return as_data_frame(columns, _units(record), _about(record))


def _units(record: Record) -> dict[str, str]:
    return {name: SIGNALS[name].unit if name in SIGNALS else "" for name in (*record.columns.names, FUEL)}


def _about(record: Record) -> dict[str, str]:
    """Return the texts of the run's scenario, vehicle and summary."""
    texts = record.plan_texts()
    return {
        "scenario": texts[run_folder.SCENARIO],
        "vehicle": texts[run_folder.VEHICLE],
        "summary": stored.text(record.summary),
    }


def _csv(record: Record, path: Path) -> None:
    from pyarrow import csv

    plan = record.plan()
    with path.open("wb") as file:
        file.write(",".join([*record.columns.names, FUEL]).encode() + b"\n")  # Arrow would quote the names
        for batch in record.columns.batches(BATCH):
            csv.write_csv(_table(batch, plan), file, csv.WriteOptions(include_header=False))


def _parquet(record: Record, path: Path) -> None:
    from pyarrow import parquet

    columns, plan = record.columns, record.plan()
    schema = _table(Columns(columns.rows[:0], columns.rate_hz, columns.marks), plan).schema
    schema = with_units(schema, _units(record), _about(record))
    with parquet.ParquetWriter(path, schema, use_dictionary=False) as writer:
        for batch in columns.batches(BATCH):
            writer.write_table(_table(batch, plan))


def _mat(record: Record, path: Path) -> None:
    from scipy.io import savemat

    with path.open("wb") as file:
        for name in record.columns.names:  # one at a time, so memory holds a single column
            savemat(file, {name: record.columns[name]}, oned_as="column")
        savemat(file, {FUEL: _fuel(record.columns, record.plan())}, oned_as="column")
        savemat(file, {"units": _units(record), **_about(record)}, long_field_names=True)


def _fuel(columns: Columns, plan: Plan) -> NDArray[np.float64]:
    """Return the fuel level during each tick, which `hil identify` needs."""
    level = np.full(len(columns), plan.scenario.fuel)
    for burn in (event for event in plan.stimuli.vehicle if event.effect == Effect.BURN):
        level -= burn.a * (np.clip(columns["tick"] + 1, burn.start, burn.end) - burn.start)
    return level.clip(plan.vehicle.fuel.level[0])


def _table(columns: Columns, plan: Plan) -> Any:
    import pyarrow

    stored = {name: np.ascontiguousarray(columns[name]) for name in columns.names}
    return pyarrow.table(stored | {FUEL: _fuel(columns, plan)})


WRITERS: dict[str, Callable[[Record, Path], None]] = {".csv": _csv, ".parquet": _parquet, ".mat": _mat}
