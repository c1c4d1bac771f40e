"""A finished run, as the Python API gives it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from fcs.errors import InputError
from fcs.signals import ESTIMATES, INPUTS, STATES
from hil.flying import saving
from hil.results import weights
from plant_server.record.reading import Record, open_record
from plant_server.record.rows import Rows


@dataclass(frozen=True, eq=False)
class Run:
    """`run["altitude_ft"]` is one signal, with a value for each recorded tick."""

    record: Record

    @cached_property
    def summary(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self.record.summary))

    @cached_property
    def events(self) -> list[dict[str, Any]]:
        return list(msgspec.to_builtins(self.record.events))

    @property
    def rows(self) -> Rows:
        return self.record.columns.rows

    @property
    def folder(self) -> Path | None:
        return self.record.folder

    @property
    def passed(self) -> bool:
        return self.record.summary.passed

    @property
    def columns(self) -> list[str]:
        return self.record.columns.names

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __contains__(self, name: str) -> bool:
        return name in self.record.columns

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.record.columns[name]

    @property
    def states(self) -> NDArray[np.float64]:
        """An array with a row for each recorded tick, and the 11 states as columns in the paper's order."""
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
        """Write every column to a .csv, .parquet or .mat file."""
        from hil.results.export import export

        export(self.record, Path(path))

    def to_pandas(self) -> Any:
        """Return a DataFrame with a row for each recorded tick. `attrs` holds the units and the scenario."""
        from hil.results.export import data_frame

        return data_frame(self.record)

    def weights(self, at_s: float | None = None) -> dict[str, Any]:
        """Return the `[controller]` table that starts `dnn-kalman` from what it had learnt."""
        return weights.controller(self.record, at_s)

    def write_scenario(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write a scenario that schedules every change of this run. Its vehicle goes beside it."""
        saving.write_flown(Path(path), self.record, force=force)

    def report(self, path: str | PathLike[str] | None = None) -> Path:
        """Write the run's HTML page, by default into its folder, and return the page's path."""
        from hil.reports import page, runs

        if path is None:
            if self.folder is None:
                raise InputError("path: this run has no folder, so name a file for its report")
            path = self.folder / page.REPORT
        runs.write(page.checked(Path(path)), {self.record.name: self.record})
        return Path(path)


def open_run(folder: str | PathLike[str]) -> Run:
    """Open a run folder, complete or not. The ticks are memory-mapped, not loaded."""
    return Run(open_record(Path(folder)))
