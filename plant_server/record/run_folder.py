"""Writes the run folder, described in docs/runs.md."""

import itertools
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec
import tomli_w
from msgspec import Meta
from msgspec.structs import replace

from fcs.errors import InputError
from fcs.link.handshake import EXTERNAL, RateHz, settings_sha256
from fcs.signals import STATES
from fcs.tables import TomlTable, to_plain
from plant_server.record import rows, stored
from plant_server.record.build import build
from plant_server.record.events import Session
from plant_server.record.rows import RowType
from plant_server.record.summary import Summary, Verdict
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import Vehicle

VERSION = 2
SCENARIO, VEHICLE, HEADER = "scenario.toml", "vehicle.toml", "record.json"
TICKS, EVENTS, SUMMARY = "ticks.bin", "events.jsonl", "summary.json"
SUMMARY_RESERVE = 64 * 1024  # bytes; more is added for a scenario with many requirements or commands


class Start(msgspec.Struct):
    state: Annotated[list[float], Meta(min_length=len(STATES), max_length=len(STATES))]
    input: tuple[float, float]


class Header(msgspec.Struct):
    version: int
    written_by: dict[str, str]
    rate_hz: RateHz
    columns: list[tuple[str, Annotated[str, Meta(pattern=r"^[<>]?([iu][248]|f[48])\Z")]]]
    trim: Start


def row_type(plan: Plan, law_signals: tuple[str, ...] = ()) -> RowType:
    return rows.row_type(law_signals, measured=plan.live or bool(plan.stimuli.sensors))


def record_bytes(plan: Plan) -> int:
    return -(-plan.scenario.ticks // plan.scenario.record.every) * row_type(plan, plan.law_signals).itemsize


def check_fits(plan: Plan, room: int, where: str) -> None:
    if record_bytes(plan) > room:
        raise InputError(
            f"{plan.source}: record.every: the record would take {record_bytes(plan) / 1e6:,.0f} MB, and "
            f"{where} {room / 1e6:,.0f} MB; raise record.every to thin it"
        )


def nearest_existing(wanted: Path | None) -> Path:
    """Return the `wanted` folder if it exists, or else its nearest parent that does."""
    place = (wanted or Path("runs")).absolute()
    return next(folder for folder in (place, *place.parents) if folder.exists())


def check_unused(wanted: Path | None) -> None:
    """Refuse a folder that holds anything, or that cannot be made."""
    if wanted and wanted.exists() and (not wanted.is_dir() or any(wanted.iterdir())):
        raise InputError(f"{wanted}: already exists and is not an empty folder; a run never overwrites")
    if not (existing := nearest_existing(wanted)).is_dir():
        raise InputError(f"{existing}: is not a folder; name one with --out")


def check_folder(plan: Plan, wanted: Path | None) -> None:
    """Refuse a folder that is in use, or whose disk cannot hold the record."""
    check_unused(wanted)
    existing = nearest_existing(wanted)
    check_fits(plan, shutil.disk_usage(existing).free, f"the disk of {existing} has")


def claim_folder(wanted: Path | None, kind: str = "") -> Path:
    """Create and return the `wanted` folder, or else a new one under ./runs."""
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


def discard(folder: Path, existing: Path) -> None:
    """Undo the start of a refused flight: its files, and the folders made for it below `existing`."""
    with suppress(OSError):
        if (folder / TICKS).stat().st_size:
            return
        for name in (SCENARIO, VEHICLE, HEADER, TICKS, EVENTS, SUMMARY, _reserve(folder).name):
            (folder / name).unlink(missing_ok=True)
        for made in itertools.takewhile(existing.__ne__, (folder.absolute(), *folder.absolute().parents)):
            made.rmdir()


def plan_texts(scenario: Scenario, vehicle: Vehicle) -> dict[str, str]:
    """Return the TOML texts of the scenario, with all defaults, and its vehicle, keyed by file name."""
    tables = {VEHICLE: vehicle, SCENARIO: replace(scenario, vehicle=VEHICLE)}
    return {name: _text(table) for name, table in tables.items()}


def write_plan(scenario: Scenario, vehicle: Vehicle, folder: Path) -> Path:
    """Write the scenario and vehicle files, which must not exist yet. Return the scenario's path."""
    for name, text in plan_texts(scenario, vehicle).items():
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(text)
    return folder / SCENARIO


def begin(plan: Plan, folder: Path, summary: Verdict) -> None:
    """Write everything but the ticks, with a provisional `summary` that remains if the process dies."""
    write_plan(plan.scenario, plan.vehicle, folder)
    (folder / HEADER).write_text(_header(plan, ()))
    (folder / TICKS).touch()
    (folder / EVENTS).touch()
    (folder / SUMMARY).write_text(stored.text(summary))
    entries = len(plan.scenario.requirements) + len(plan.scenario.commands_cut_off)
    _reserve(folder).write_bytes(b" " * (SUMMARY_RESERVE + 1024 * entries))


def confirm(plan: Plan, session: Session, folder: Path) -> dict[str, Any]:
    """Store the first session's columns before any row is written. Return its `[controller]` table."""
    if session.signals:
        _replace(folder / HEADER, _header(plan, session.signals))
    return _controller(plan, session)


def rewrite(scenario: Scenario, folder: Path) -> None:
    _replace(folder / SCENARIO, _text(replace(scenario, vehicle=VEHICLE)))


def _text(table: TomlTable) -> str:
    return tomli_w.dumps(to_plain(table))


def _controller(plan: Plan, session: Session) -> dict[str, Any]:
    asked = dict(plan.scenario.controller)
    if session.settings is not None and re.fullmatch(r"[\w-]+", session.law):
        return {"law": session.law} | session.settings
    name = Path(str(asked.pop("law", ""))).name  # a file has another path on a target
    if (name, settings_sha256(asked)) == (session.law, session.settings_sha256):
        return plan.scenario.controller
    return {"law": EXTERNAL}  # replay loads the scenario's law, so a peer must not be able to name it


def _header(plan: Plan, law_signals: tuple[str, ...]) -> str:
    start = Start(plan.trim.state.tolist(), plan.trim.input.tolist())
    columns = [(name, str(kind)) for name, kind, *_ in row_type(plan, law_signals).descr]
    return stored.line(Header(VERSION, build(), plan.scenario.rate_hz, columns, start)).decode()


def _replace(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}")
    draft.write_text(text, encoding="utf-8")
    draft.replace(path)


def finish(folder: Path, summary: Summary) -> None:
    """Replace the summary in one step, in space set aside at the start in case the disk fills."""
    with _reserve(folder).open("r+") as file:
        file.write(stored.text(summary))
        file.truncate()
    _reserve(folder).replace(folder / SUMMARY)


def _reserve(folder: Path) -> Path:
    return folder / f".{SUMMARY}"
