"""Reads a run folder back."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from fcs.errors import InputError
from fcs.tables import convert, read_toml
from plant_server.record import format1, run_folder, stored
from plant_server.record.build import build
from plant_server.record.events import AnyEvent, Event, Session
from plant_server.record.rows import MARKS, ROW, Columns, Rows
from plant_server.record.run_folder import Header
from plant_server.record.summary import Summary, Verdict
from plant_server.scenario.plan import Plan, make_plan
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import load_vehicle
from plant_server.vehicle.trim import Trim
from plant_server.world import faults

# On another build or CPU, values may differ by this share of their size, or of 1 if that is larger.
FOREIGN_TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class Record:
    """The record of a flight, in a folder or in memory."""

    summary: Verdict  # a Summary, unless the plant was killed or is still flying
    columns: Columns = field(repr=False)
    events: list[Event] = field(repr=False)
    origin: Path | Plan = field(repr=False)  # its folder, or its plan if it has no folder
    damage: str | None = None  # what is missing from its files, if anything

    @property
    def folder(self) -> Path | None:
        return self.origin if isinstance(self.origin, Path) else None

    @property
    def law(self) -> str | None:
        """The law of the last session."""
        return next((event.law for event in reversed(self.events) if isinstance(event, Session)), None)

    @property
    def name(self) -> str:
        return self.folder.resolve().name if self.folder else self.law or "run"

    @property
    def figures(self) -> Summary:
        if not isinstance(self.summary, Summary):
            raise ChildProcessError("the plant server died before the end of the flight")
        return self.summary

    def plan_texts(self) -> dict[str, str]:
        """Return the TOML texts of the scenario and the vehicle, keyed by file name."""
        if isinstance(self.origin, Plan):
            return run_folder.plan_texts(self.origin.scenario, self.origin.vehicle)
        return {
            name: (self.origin / name).read_text("utf-8")
            for name in (run_folder.SCENARIO, run_folder.VEHICLE)
        }

    def plan(self) -> Plan:
        """Return the plan that was flown, with the exact trim that was recorded."""
        if isinstance(self.origin, Plan):
            return self.origin
        path, header = self.origin / run_folder.SCENARIO, read_header(self.origin)
        scenario = convert(read_toml(path), Scenario, path)
        vehicle = load_vehicle(self.origin / run_folder.VEHICLE)
        start = Trim(np.array(header.trim.state), np.array(header.trim.input))
        schedule = format1.schedule if header.version == 1 else faults.schedule
        return make_plan(scenario, vehicle, str(path), start, schedule)


def open_record(folder: Path) -> Record:
    """Open a run folder, even an incomplete one. The ticks are memory-mapped, not loaded."""
    header, summary = read_header(folder), _read_summary(folder / run_folder.SUMMARY)
    marks = format1.MARKS if header.version == 1 else MARKS
    columns = Columns(read_rows(folder, header), header.rate_hz, marks)
    events = list(stored.read_lines(folder / run_folder.EVENTS, AnyEvent))
    damage = _damage(summary, columns.rows, events) if isinstance(summary, Summary) else None
    if damage:
        reasons = [f"the record is damaged: {damage}", *summary.reasons]
        summary = replace(summary, verdict="fail", reasons=reasons, complete=False)
    return Record(summary, columns, events, folder, damage)


def _damage(summary: Summary, rows: Rows, events: list[Event]) -> str | None:
    """Describe any mismatch between the files and the summary's counts. Format 1 counted only ticks."""
    kept = summary.record
    if kept.write_failed:
        return None
    if kept.rows is not None and len(rows) != kept.rows:
        return f"{run_folder.TICKS} holds {len(rows):,} rows, and {kept.rows:,} were written"
    regular = range(0, summary.ticks, kept.every)
    if regular and not kept.dropped_rows and (len(rows) < len(regular) or rows["tick"][-1] < regular[-1]):
        return f"{run_folder.TICKS} holds {len(rows):,} rows, which do not cover {summary.ticks:,} ticks"
    if kept.events is not None and len(events) < kept.events:
        return f"{run_folder.EVENTS} holds {len(events):,} events, and {kept.events:,} were written"
    if summary.ticks and not any(isinstance(event, Session) for event in events):
        return f"{run_folder.EVENTS} holds no session"
    return None


def read_header(folder: Path) -> Header:
    path = folder / run_folder.HEADER
    return convert(stored.read_document(path, run_folder.VERSION), Header, f"{path}: damaged")


def tolerance_for(folder: Path) -> float:
    """Return the tolerance to which this machine can replay a record. 0 means bit for bit."""
    return 0.0 if read_header(folder).written_by == build() else FOREIGN_TOLERANCE


def _read_summary(path: Path) -> Verdict:
    document = stored.read_document(path, run_folder.VERSION)
    unfinished = document.keys() <= set(Verdict.__struct_fields__) and not document.get("complete")
    return convert(document, Verdict if unfinished else Summary, f"{path}: damaged")


def read_rows(folder: Path, header: Header) -> Rows:
    """Memory-map the rows, leaving out a last row that a crash cut short."""
    names = [name for name, _ in header.columns]
    for name in ROW.names or ():
        if names.count(name) != 1 and (name in names or not name.startswith("measured_")):
            raise InputError(f"{folder / run_folder.HEADER}: damaged: columns: expected {name} once")
    kind, path = np.dtype(header.columns), folder / run_folder.TICKS
    count = path.stat().st_size // kind.itemsize
    return np.memmap(path, kind, "r", shape=count).view(np.ndarray) if count else np.empty(0, kind)
