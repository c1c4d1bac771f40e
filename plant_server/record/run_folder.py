"""Writes the run folder, described in docs/runs.md."""

import itertools
import platform
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
import tomli_w
from msgspec import Meta
from msgspec.structs import replace

from fcs import __version__
from fcs.errors import InputError
from fcs.link.handshake import RateHz
from fcs.realtime import machine
from fcs.signals import STATES
from fcs.tables import to_plain
from plant_server.record import rows, stored
from plant_server.record.rows import RowType
from plant_server.record.summary import Summary, Verdict
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import Vehicle

VERSION = 1
SCENARIO, VEHICLE, HEADER = "scenario.toml", "vehicle.toml", "record.json"
TICKS, EVENTS, SUMMARY = "ticks.bin", "events.jsonl", "summary.json"
SUMMARY_RESERVE = 64 * 1024


class Start(msgspec.Struct):
    state: Annotated[list[float], Meta(min_length=len(STATES), max_length=len(STATES))]
    input: tuple[float, float]


class Header(msgspec.Struct):
    version: int
    written_by: dict[str, str]
    rate_hz: RateHz
    columns: list[tuple[str, Annotated[str, Meta(pattern=r"^[<>]?([iu][248]|f[48])\Z")]]]
    trim: Start


def row_type(plan: Plan) -> RowType:
    return rows.row_type(measured=bool(plan.events.sensors))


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


def begin(plan: Plan, folder: Path, summary: Verdict) -> None:
    """Write all but the ticks, with a `summary` that stands if the process dies."""
    write_plan(plan.scenario, plan.vehicle, folder)
    start = Start(plan.trim.state.tolist(), plan.trim.input.tolist())
    columns = [(name, str(kind)) for name, kind, *_ in row_type(plan).descr]
    (folder / HEADER).write_bytes(
        stored.line(Header(VERSION, build(), plan.scenario.rate_hz, columns, start))
    )
    (folder / TICKS).touch()
    (folder / EVENTS).touch()
    (folder / SUMMARY).write_text(stored.text(summary))
    _reserve(folder).write_bytes(b" " * SUMMARY_RESERVE)


def finish(folder: Path, summary: Summary) -> None:
    """Replace the summary in one step, in space set aside at the start in case the disk fills."""
    with _reserve(folder).open("r+") as file:
        file.write(stored.text(summary))
        file.truncate()
    _reserve(folder).replace(folder / SUMMARY)


def _reserve(folder: Path) -> Path:
    return folder / f".{SUMMARY}"
