"""The run folder, described in docs/runs.md: its files, and the layout of a row."""

import itertools
import json
import platform
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from msgspec.structs import replace
from numpy.typing import NDArray

from fcs import __version__
from fcs.errors import InputError
from fcs.realtime import machine
from fcs.signals import INPUTS, STATES, TELEMETRY
from fcs.tables import to_plain
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import Vehicle

VERSION = 1
SCENARIO, VEHICLE, HEADER = "scenario.toml", "vehicle.toml", "record.json"
TICKS, EVENTS, SUMMARY = "ticks.bin", "events.jsonl", "summary.json"
SUMMARY_RESERVE = 64 * 1024

COMMANDS = ("phi_cmd", "elevator_cmd_rad")
REFERENCES = ("velocity_ref_ft_s", "altitude_ref_ft")
ANSWERS = ("phi_answer", "elevator_answer_rad")
TIMINGS = ("round_trip_us", "release_lateness_us", "execution_us")
MEASURED = tuple(f"measured_{name}" for name in STATES)

Rows = NDArray[np.void]


def row_type(plan: Plan) -> np.dtype[np.void]:
    """The Row of ring.pxd. Without sensor faults the measurements are the states, and are left off."""
    return np.dtype(
        [
            ("tick", "i8"),
            *((name, "f8") for name in STATES + INPUTS + COMMANDS + REFERENCES + ANSWERS + TELEMETRY),
            *((name, "f4") for name in TIMINGS),
            ("flags", "u2"),
            ("valid", "u2"),
            *((name, "f8") for name in MEASURED if plan.events.sensors),
        ]
    )


def build() -> dict[str, str]:
    """What a bit-exact replay depends on."""
    return {"release": __version__, "cpu": machine.cpu_model(), "libc": " ".join(platform.libc_ver())}


def record_bytes(plan: Plan) -> int:
    return -(-plan.scenario.ticks // plan.scenario.record.every) * row_type(plan).itemsize


def check_fits(plan: Plan, room: int, where: str) -> None:
    if record_bytes(plan) > room:
        raise InputError(
            f"{plan.source}: record.every: the record would take {record_bytes(plan) / 1e6:,.0f} MB, and "
            f"{where} {room / 1e6:,.0f} MB; raise record.every to thin it"
        )


def refuse_used(wanted: Path | None) -> None:
    if wanted and wanted.exists() and (not wanted.is_dir() or any(wanted.iterdir())):
        raise InputError(f"{wanted}: already exists and is not an empty folder; a run never overwrites")


def check_folder(plan: Plan, wanted: Path | None) -> None:
    """Refuse a folder that holds anything, or a disk that cannot hold the record."""
    refuse_used(wanted)
    place = (wanted or Path("runs")).absolute()
    existing = next(folder for folder in (place, *place.parents) if folder.exists())
    if not existing.is_dir():
        raise InputError(f"{existing}: is not a folder; name one with --out")
    check_fits(plan, shutil.disk_usage(existing).free, f"the disk of {existing} has")


def claim_folder(wanted: Path | None, kind: str = "") -> Path:
    """`wanted`, or a new folder under ./runs."""
    if wanted:
        wanted.mkdir(parents=True, exist_ok=True)
        return wanted
    stamp = kind + time.strftime("%Y%m%d-%H%M%S")
    for count in itertools.count(1):
        folder = Path("runs", stamp if count == 1 else f"{stamp}-{count}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            return folder
        if not folder.parent.is_dir():
            break
    raise InputError("runs: is not a folder; name one with --out")


def plan_texts(scenario: Scenario, vehicle: Vehicle) -> dict[str, str]:
    """By file name: the scenario with every default filled in, and its vehicle."""
    tables = {VEHICLE: vehicle, SCENARIO: replace(scenario, vehicle=VEHICLE)}
    return {name: tomli_w.dumps(to_plain(table)) for name, table in tables.items()}


def write_plan(scenario: Scenario, vehicle: Vehicle, folder: Path) -> Path:
    """Neither file may exist yet."""
    for name, text in plan_texts(scenario, vehicle).items():
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(text)
    return folder / SCENARIO


def begin(plan: Plan, folder: Path, summary: dict[str, Any]) -> None:
    """Write all but the ticks, with a `summary` that stands if the process dies."""
    write_plan(plan.scenario, plan.vehicle, folder)
    header = {
        "version": VERSION,
        "written_by": build(),
        "rate_hz": plan.scenario.rate_hz,
        "columns": row_type(plan).descr,
        "trim": {"state": plan.trim.state.tolist(), "input": plan.trim.input.tolist()},
    }
    (folder / HEADER).write_text(json.dumps(header))
    (folder / TICKS).touch()
    (folder / EVENTS).touch()
    (folder / SUMMARY).write_text(json.dumps(summary, indent=2))
    _reserve(folder).write_bytes(b" " * SUMMARY_RESERVE)


def finish(folder: Path, summary: dict[str, Any]) -> None:
    """Replace the summary in one step, in space set aside at the start in case the disk fills."""
    with _reserve(folder).open("r+") as file:
        file.write(json.dumps(summary, indent=2) + "\n")
        file.truncate()
    _reserve(folder).replace(folder / SUMMARY)


def read_json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
        version = document["version"]
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path.parent}: not a run folder, as it has no {path.name}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path}: damaged: {error!r}") from None
    if version != VERSION:
        raise InputError(f"{path}: version: this release reads format {VERSION}, and the run is in {version}")
    return dict(document)


def read_rows(folder: Path, header: dict[str, Any]) -> Rows:
    """Mapped, not loaded. A last row that a crash cut short is left out."""
    kind = np.dtype([tuple(column) for column in header["columns"]])
    count = (folder / TICKS).stat().st_size // kind.itemsize
    return np.memmap(folder / TICKS, kind, "r", shape=count).view(np.ndarray) if count else np.empty(0, kind)


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """Of JSON. A last line that a crash cut short is left out."""
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                if line.endswith(b"\n") and line.strip():
                    yield json.loads(line)
            except ValueError as error:
                raise InputError(f"{path}: line {number} is damaged: {error}") from None


def _reserve(folder: Path) -> Path:
    return folder / f".{SUMMARY}"
