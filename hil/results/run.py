"""A finished run, as arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from fcs.errors import InputError
from fcs.signals import ESTIMATES, INPUTS, STATES
from fcs.tables import convert, read_toml, suggestion
from plant_server.record import columns, run_folder
from plant_server.record.sinks import Event
from plant_server.scenario.plan import Plan, make_plan
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import load_vehicle
from plant_server.vehicle.trim import Trim


@dataclass(frozen=True, eq=False)
class Run:
    """`run["altitude_ft"]` is one signal, with a value for each recorded tick."""

    summary: dict[str, Any]
    rows: run_folder.Rows = field(repr=False)
    events: list[Event] = field(repr=False)
    origin: Path | Plan = field(repr=False)  # its folder, or what it flew if it left none

    @property
    def folder(self) -> Path | None:
        return self.origin if isinstance(self.origin, Path) else None

    def plan(self) -> Plan:
        return recorded_plan(self.origin) if isinstance(self.origin, Path) else self.origin

    @property
    def passed(self) -> bool:
        return bool(self.summary["verdict"] == "pass")

    @property
    def columns(self) -> list[str]:
        return columns.names(self.rows)

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self.columns:
            raise KeyError(f"no signal {name}{suggestion(name, self.columns)}")
        return columns.column(self.rows, name, self.summary["rate_hz"])

    @property
    def states(self) -> NDArray[np.float64]:
        """Ticks by 11, in the paper's order."""
        return self.matrix(STATES)

    @property
    def estimates(self) -> NDArray[np.float64]:
        return self.matrix(ESTIMATES)

    @property
    def actuators(self) -> NDArray[np.float64]:
        return self.matrix(INPUTS)

    def matrix(self, names: tuple[str, ...]) -> NDArray[np.float64]:
        return structured_to_unstructured(self.rows[list(names)], np.float64)

    def export(self, path: str | PathLike[str]) -> None:
        """Write every signal to a .csv, .parquet or .mat file."""
        from hil.results.export import export

        export(self.rows, self.summary["rate_hz"], Path(path))

    def report(self, path: str | PathLike[str] | None = None) -> Path:
        """Write the run's HTML page, by default into its folder, and return the page's path."""
        from hil.reports import page, runs

        if path is None:
            if self.folder is None:
                raise InputError("path: this run has no folder, so name a file for its report")
            path = self.folder / page.REPORT
        name = self.folder.resolve().name if self.folder else self.summary["law"] or "run"
        runs.write(page.checked(Path(path)), {name: self})
        return Path(path)


def open_run(folder: str | PathLike[str]) -> Run:
    """Open a run folder, complete or not. The ticks are mapped, not loaded."""
    folder = Path(folder)
    rows = run_folder.read_rows(folder, run_folder.read_json(folder / run_folder.HEADER))
    return Run(
        run_folder.read_json(folder / run_folder.SUMMARY),
        rows,
        list(run_folder.read_lines(folder / run_folder.EVENTS)),
        folder,
    )


def recorded_plan(folder: Path) -> Plan:
    """The plan that a run flew, from the very trim that it started at."""
    path = folder / run_folder.SCENARIO
    start = run_folder.read_json(folder / run_folder.HEADER)["trim"]
    trim = Trim(np.array(start["state"]), np.array(start["input"]))
    return make_plan(
        convert(read_toml(path), Scenario, path), load_vehicle(folder / run_folder.VEHICLE), str(path), trim
    )
