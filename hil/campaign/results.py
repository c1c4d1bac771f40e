"""A campaign or a sweep as it stands in its folder: the table of outcomes, and its summary."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from fcs.errors import InputError
from fcs.tables import convert, read_toml, suggestion
from hil.campaign.bisection import Number
from hil.campaign.cases import EFFORT, PEAKS, TRACKING, Outcome, RequirementResult
from hil.campaign.drivers import Correlated, rank
from hil.campaign.folder import TABLE, Header, case_folder, read_header, read_outcomes
from hil.files import replacing, write_text
from hil.tabular import as_data_frame, with_units
from plant_server.record import run_folder, stored
from plant_server.scenario.overrides import given
from plant_server.scenario.spec import Scenario

FIGURES = dict(zip((*TRACKING, EFFORT), ("ft/s", "ft", "ft/s", "ft", "deg/s"), strict=True))  # with units
COLUMNS = {
    "case": "int64",
    "passed": "bool",
    "reasons": "string",
    "fuel": "double",
    "seed": "int64",
    "ticks": "int64",
}
COLUMNS |= dict.fromkeys(FIGURES, "double") | {"trajectory_sha256": "string"}
WORST = 5


class Spread(msgspec.Struct):
    p50: float | None = None
    p95: float | None = None
    max: float | None = None


class Tally(msgspec.Struct):
    """One requirement over all cases: how many passed, and the case with the least margin."""

    name: str
    passed: int
    case: int | None = None
    worst: float | None = None
    at_s: float | None = None
    margin: float | None = None


def requirement_column(name: str, figure: str) -> str:
    return f"requirement.{name}.{figure}"


@dataclass(frozen=True, eq=False)
class Results:
    """`results["altitude_peak_ft"]` has a value for each case flown, in order."""

    folder: Path
    header: Header = field(repr=False)
    flown: list[Outcome] = field(repr=False)

    @property
    def complete(self) -> bool:
        return len(self.flown) == self.header.runs

    @property
    def passed(self) -> bool:
        return self.complete and all(outcome.passed for outcome in self.flown)

    @property
    def columns(self) -> list[str]:
        return list(self._table)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._table:
            raise KeyError(f"no column {name}{suggestion(name, self._table)}")
        kind, values = self._table[name]
        absent = {"double": np.nan, "string": "", "bool": False}.get(kind)
        return np.array(
            [absent if value is None else value for value in values], str if kind == "string" else kind
        )

    @cached_property
    def outcomes(self) -> list[dict[str, Any]]:
        """The rows of the table, without the values that a case lacks."""
        rows = zip(*(values for _, values in self._table.values()), strict=True)
        return [
            {name: value for name, value in zip(self._table, row, strict=True) if value is not None}
            for row in rows
        ]

    @cached_property
    def summary(self) -> dict[str, Any]:
        counts = {"runs": len(self.flown), "passed": sum(outcome.passed for outcome in self.flown)}
        identity = given({"law_sha256": self.header.law_sha256, "release": self.header.release})
        shared = {
            "version": self.header.version,
            "law": self.header.law,
            **identity,
            **counts,
            "complete": self.complete,
        }
        checked = {"requirements": self.tallies(), "commands_cut_off": self.header.commands_cut_off}
        return dict(msgspec.to_builtins(shared | self._findings() | checked))

    def scenario(self, case: int) -> Path:
        """Return the scenario file that flies this case alone."""
        return case_folder(self.folder, case) / run_folder.SCENARIO

    def values(self, outcome: Outcome) -> dict[str, Any]:
        return dict(zip(self.header.inputs, outcome.inputs, strict=True))

    def to_pandas(self) -> Any:
        """Return a DataFrame with a row for each case. `attrs` holds the units and the scenario."""
        return as_data_frame({name: self[name] for name in self._table}, self.units(), self._about())

    def tallies(self) -> list[Tally]:
        found = []
        for name in self._requirements():
            results = [(one.case, one.requirements[name]) for one in self.flown if name in one.requirements]
            case, met = min(results, key=lambda pair: (pair[1].passed, pair[1].margin or 0))
            passed = sum(result.passed for _, result in results)
            found.append(Tally(name, passed, case, met.worst, met.at_s, met.margin))
        return found

    def write(self) -> None:
        """Write the table and the summary into the folder, beside the journal."""
        import pyarrow
        from pyarrow import parquet

        schema = pyarrow.schema((name, kind) for name, (kind, _) in self._table.items())
        columns = {name: values for name, (_, values) in self._table.items()}
        table = pyarrow.table(columns, with_units(schema, self.units(), self._about()))
        with replacing(self.folder / TABLE) as draft:
            parquet.write_table(table, draft)
        write_text(self.folder / run_folder.SUMMARY, stored.text(self.summary))

    def _findings(self) -> dict[str, Any]:
        raise NotImplementedError

    def _requirements(self) -> list[str]:
        return list(dict.fromkeys(name for outcome in self.flown for name in outcome.requirements))

    @cached_property
    def _table(self) -> dict[str, tuple[str, list[Any]]]:
        """Maps each column's name to its Arrow type and its values, with None where a case has no value."""
        table = {name: (kind, [getattr(one, name) for one in self.flown]) for name, kind in COLUMNS.items()}
        for index, name in enumerate(self.header.inputs):
            table.setdefault(name, _typed([outcome.inputs[index] for outcome in self.flown]))
        for name in self._requirements():
            results = [outcome.requirements.get(name) for outcome in self.flown]
            for figure in RequirementResult.__struct_fields__:
                values = [getattr(result, figure, None) for result in results]
                table[requirement_column(name, figure)] = "bool" if figure == "passed" else "double", values
        return table

    def _about(self) -> dict[str, str]:
        files = {"scenario": run_folder.SCENARIO, "vehicle": run_folder.VEHICLE}
        return {key: (self.folder / name).read_text(encoding="utf-8") for key, name in files.items()}

    def units(self) -> dict[str, str]:
        units = FIGURES | {name: "s" for name in self._table if name.endswith(("start_s", "at_s"))}
        path = self.folder / run_folder.SCENARIO
        for requirement in convert(read_toml(path), Scenario, path).requirements:
            for figure in ("worst", "margin"):
                units[requirement_column(requirement.title, figure)] = requirement.unit
        return units


class Campaign(Results):
    def spread(self, figure: str) -> Spread:
        """Return the median, 95th percentile and maximum of a figure over all flights, failed ones too."""
        values = self[figure][~np.isnan(self[figure])]
        return Spread(*np.percentile(values, [50, 95, 100]).tolist()) if len(values) else Spread()

    def worst(self, figure: str) -> list[Outcome]:
        """Return the worst cases by a figure. Failures come first, led by those that could not be trimmed."""
        sizes = np.nan_to_num(self[figure], nan=np.inf)
        return [self.flown[index] for index in np.lexsort((-sizes, self["passed"]))[:WORST]]

    @cached_property
    def drivers(self) -> dict[str, list[Correlated]]:
        """The draws that correlate with failure, the peak errors, the effort and requirement margins."""
        margins = [requirement_column(name, "margin") for name in self._requirements()]
        effects = {"failure": 1.0 - self["passed"]} | {
            name: self[name] for name in (*PEAKS, EFFORT, *margins)
        }
        return rank({name: self[name] for name in ("fuel", *self.header.inputs)}, effects)

    def _findings(self) -> dict[str, Any]:
        return {
            "tracking": {name: self.spread(name) for name in TRACKING},
            "effort": {EFFORT: self.spread(EFFORT)},
            "worst": {name: [outcome.case for outcome in self.worst(name)] for name in PEAKS},
            "drivers": self.drivers,
        }


class Sweep(Results):
    @property
    def passes(self) -> Number | None:
        """For a bisection, the passing value that is closest to the limit."""
        return self.header.bisection.bracket(self.flown)[0] if self.header.bisection else None

    @property
    def fails(self) -> Number | None:
        return self.header.bisection.bracket(self.flown)[1] if self.header.bisection else None

    @property
    def complete(self) -> bool:
        bisection = self.header.bisection
        return (
            len(self.flown) >= 2 and bisection.next_value(self.flown) is None
            if bisection
            else super().complete
        )

    @property
    def passed(self) -> bool:
        """Whether every case passed or, for a bisection, whether it found the limit."""
        return self.complete and self.passes is not None if self.header.bisection else super().passed

    def _findings(self) -> dict[str, Any]:
        cases = [
            {"case": one.case, "values": self.values(one), "passed": one.passed, "reasons": one.reasons}
            for one in self.flown
        ]
        edge = {"passes": self.passes, "fails": self.fails} if self.header.bisection else {}
        return {"keys": self.header.inputs, **edge, "cases": cases}


def open_results(folder: Path) -> Campaign | Sweep:
    header = read_header(folder)
    return (Sweep if header.kind == "sweep" else Campaign)(folder, header, read_outcomes(folder, header))


def open_campaign(folder: str | PathLike[str]) -> Campaign:
    """Open a campaign's folder, whether or not the campaign has finished."""
    if not isinstance(results := open_results(Path(folder)), Campaign):
        raise InputError(f"{folder}: it holds a sweep; use open_sweep")
    return results


def open_sweep(folder: str | PathLike[str]) -> Sweep:
    """Open a sweep's folder, whether or not the sweep has finished."""
    if not isinstance(results := open_results(Path(folder)), Sweep):
        raise InputError(f"{folder}: it holds a campaign; use open_campaign")
    return results


def _typed(values: list[Any]) -> tuple[str, list[Any]]:
    """Return a column's Arrow type and values. Lists and tables, which a sweep may vary, become JSON."""
    kinds = set(map(type, values))
    for kind, allowed in (("double", {float}), ("int64", {int}), ("bool", {bool}), ("string", {str})):
        if kinds <= allowed:
            return kind, values
    if kinds == {int, float}:
        return "double", list(map(float, values))
    return "string", list(map(json.dumps, values))
