"""Reads a run folder or a file into columns of measured values."""

import math
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fcs.errors import InputError
from fcs.signals import MEASURED, STATES
from fcs.tables import T, convert
from hil.identification import units
from hil.identification.units import NAMES, Mapped
from plant_server.record.reading import open_record
from plant_server.record.rows import release
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.columns import Source, open_source
from plant_server.vehicle.spec import Vehicle
from plant_server.vehicle.trim import Array
from plant_server.world.schedule import Effect

LONGEST_S = 1200
MOST_ROWS = 1_300_000  # a faster record is thinned to this, to bound the memory
UNMODELLED = {Effect.WEAKEN, Effect.GUST, Effect.TURBULENCE, Effect.COEFFICIENT, Effect.BURN}
BLOCK = 50  # rows over which plain noise averages out, and a sensor's fault does not


@dataclass
class Log:
    path: Path
    columns: dict[str, Array]  # keyed by NAMES (fuel may be missing); NaN where there is no value
    true: dict[str, Array] = field(default_factory=dict)  # a simulation's true states, if not as measured
    vehicle: Vehicle | None = None  # the vehicle that flew, if the record holds it
    notes: list[str] = field(default_factory=list)


def read(path: Path, mapped: Mapped, earlier_s: float) -> Log:
    """Read one record. `earlier_s` is the total length of the records already read."""
    log = _run(path, earlier_s) if path.is_dir() else _file(path, mapped, earlier_s)
    columns, valid = log.columns, log.columns.pop("valid", None)
    for bit, (name, measured) in enumerate(zip(STATES, MEASURED, strict=True)):
        true, values = columns.get(name), columns.pop(measured, None)
        if values is None:
            continue
        if valid is not None:
            values[np.nan_to_num(valid).astype(int) >> bit & 1 == 0] = np.nan
        if true is not None and not _differs_by_noise_alone(values - true):
            log.notes.append(f"the sensor of {name} has a fault other than noise, so the true state is used")
            continue
        columns[name] = values
        if true is not None and not np.array_equal(values, true, equal_nan=True):
            log.true[name] = true
    if missing := [name for name in NAMES if name not in columns and name != "fuel"]:
        raise InputError(f"{path}: missing columns: {', '.join(missing)}; --columns maps other names")
    return log


def check_length(path: Path, seconds: float) -> None:
    if seconds > LONGEST_S:
        raise InputError(
            f"{path}: the records add up to about {seconds:,.0f} s, and the limit is {LONGEST_S:,} s; "
            "learn in stages with --extend, or check that time_s is in seconds"
        )


def _differs_by_noise_alone(errors: Array) -> bool:
    blocks = errors[: len(errors) // BLOCK * BLOCK].reshape(-1, BLOCK).mean(1)
    if not len(blocks):
        return True
    expected = np.diff(errors).std() / math.sqrt(2 * BLOCK)
    return bool(
        np.sqrt(np.mean(blocks**2)) <= 1.5 * expected
        and abs(blocks.mean()) <= 5 * expected / math.sqrt(len(blocks))
    )


def _refuse_unmodelled(path: Path, scenario: Scenario) -> None:
    effects = {event.effect for fault in scenario.faults for _, event in fault.parts(scenario.rate_hz)}
    if unmodelled := effects & UNMODELLED:
        raise InputError(f"{path}: its faults change the vehicle or the air ({min(unmodelled).name.lower()})")


def _run(folder: Path, earlier_s: float) -> Log:
    record = open_record(folder)
    run, plan = record.columns, record.plan()
    _refuse_unmodelled(folder, plan.scenario)
    check_length(folder, earlier_s + (int(run["tick"][-1]) if len(run) else 0) / run.rate_hz)
    every = plan.scenario.record.every * max(1, math.ceil(len(run) / MOST_ROWS))
    parts: dict[str, list[Array]] = {
        name: [np.empty(0)] for name in (*NAMES, *MEASURED, "valid") if name in run
    }
    for batch in run.batches(2**16):
        regular = batch["tick"] % every == 0
        for name, values in parts.items():
            values.append(batch[name][regular].astype(float))
        release(run.rows)
    columns = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
    return Log(
        folder, columns | {"fuel": np.full(len(columns["time_s"]), plan.scenario.fuel)}, vehicle=plan.vehicle
    )


def _file(path: Path, mapped: Mapped, earlier_s: float) -> Log:
    source = open_source(path, units.spellings(mapped))
    if scenario := _stored(source, "scenario", Scenario):
        _refuse_unmodelled(path, scenario)
    found = {name: place for name in NAMES if (place := units.locate(name, source, mapped))}
    for name, measured in zip(STATES, MEASURED, strict=True):
        if measured in source.names and not (name in mapped and mapped[name].column):
            found[measured] = measured, found[name][1] if name in found and name in mapped else 1.0
    found |= {"valid": ("valid", 1.0)} if "valid" in source.names else {}
    if "time_s" in found:
        column, factor = found["time_s"]
        times = next(source.stream([column]), {column: np.empty(0)})[column]
        if len(times) > BLOCK:  # the row count is an estimate, so records.py checks the length again
            step_s = factor * np.nanmedian(times[BLOCK:] - times[:-BLOCK]) / BLOCK
            if (seconds := earlier_s + step_s * source.rows) > 1.1 * LONGEST_S:
                check_length(path, seconds)
    every = max(1, round(source.rows / MOST_ROWS))
    read = source.read({column for column, _ in found.values()}, 2 * MOST_ROWS, every)
    columns = {
        name: read[column] if factor == 1 else read[column] * factor
        for name, (column, factor) in found.items()
    }
    notes = source.notes + [f"only 1 row in {every} is used, to bound the memory"] * (every > 1)
    return Log(path, columns, vehicle=_stored(source, "vehicle", Vehicle), notes=notes)


def _stored(source: Source, key: str, kind: type[T]) -> T | None:
    """Return the scenario or vehicle that `hil export` stored in a Parquet or MAT file.

    Returns None if it is missing or invalid, since another program may use the same key.
    """
    try:
        return convert(tomllib.loads(source.texts[key]), kind, source.path)
    except (KeyError, ValueError):
        return None
