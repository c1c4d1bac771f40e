"""Reads a run folder back."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fcs.errors import InputError
from fcs.tables import convert, read_toml
from plant_server.record import run_folder, stored
from plant_server.record.events import AnyEvent, Event
from plant_server.record.rows import ROW, Columns, Rows
from plant_server.record.run_folder import Header
from plant_server.record.summary import Summary, Verdict
from plant_server.scenario.plan import Plan, make_plan
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import load_vehicle
from plant_server.vehicle.trim import Trim


@dataclass(frozen=True, eq=False)
class Record:
    """All that a flight left, in a folder or in memory."""

    summary: Verdict  # a Summary, unless the plant was killed or is still flying
    columns: Columns = field(repr=False)
    events: list[Event] = field(repr=False)
    origin: Path | Plan = field(repr=False)  # its folder, or what it flew if it left none

    @property
    def folder(self) -> Path | None:
        return self.origin if isinstance(self.origin, Path) else None

    @property
    def figures(self) -> Summary:
        if not isinstance(self.summary, Summary):
            raise ChildProcessError("the plant server died before the end of the flight")
        return self.summary

    def plan(self) -> Plan:
        """What was flown, from the very trim that it started at."""
        if isinstance(self.origin, Plan):
            return self.origin
        path, start = self.origin / run_folder.SCENARIO, read_header(self.origin).trim
        scenario = convert(read_toml(path), Scenario, path)
        vehicle = load_vehicle(self.origin / run_folder.VEHICLE)
        return make_plan(scenario, vehicle, str(path), Trim(np.array(start.state), np.array(start.input)))


def open_record(folder: Path) -> Record:
    """Complete or not. The ticks are mapped, not loaded."""
    header, summary = read_header(folder), _read_summary(folder / run_folder.SUMMARY)
    columns = Columns(_read_rows(folder, header), header.rate_hz)
    return Record(summary, columns, list(stored.read_lines(folder / run_folder.EVENTS, AnyEvent)), folder)


def read_header(folder: Path) -> Header:
    path = folder / run_folder.HEADER
    return convert(stored.read_document(path, run_folder.VERSION), Header, f"{path}: damaged")


def _read_summary(path: Path) -> Verdict:
    document = stored.read_document(path, run_folder.VERSION)
    unfinished = document.keys() <= set(Verdict.__struct_fields__) and not document.get("complete")
    return convert(document, Verdict if unfinished else Summary, f"{path}: damaged")


def _read_rows(folder: Path, header: Header) -> Rows:
    """A last row that a crash cut short is left out."""
    names = [name for name, _ in header.columns]
    for name in ROW.names or ():
        if names.count(name) != 1 and (name in names or not name.startswith("measured_")):
            raise InputError(f"{folder / run_folder.HEADER}: damaged: columns: expected {name} once")
    kind, path = np.dtype(header.columns), folder / run_folder.TICKS
    count = path.stat().st_size // kind.itemsize
    return np.memmap(path, kind, "r", shape=count).view(np.ndarray) if count else np.empty(0, kind)
