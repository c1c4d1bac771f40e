"""A campaign's folder, described in docs/campaigns.md. Its journal of outcomes is what lets it resume."""

import fcntl
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from fcs.errors import InputError
from hil.campaign.workers import Outcome
from hil.files import replacing
from plant_server.record import run_folder, stored
from plant_server.record.summary import Tracking
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import Vehicle

HEADER, JOURNAL, TABLE = "campaign.json", "outcomes.jsonl", "results.parquet"
TRACKING = Tracking.__struct_fields__
EFFORT = "elevator_rate_rms_deg_s"
COLUMNS = {
    "case": "int64",
    "passed": "bool",
    "reasons": "string",
    "fuel": "double",
    "seed": "int64",
    "ticks": "int64",
}
COLUMNS |= dict.fromkeys((*TRACKING, EFFORT), "double") | {"trajectory_sha256": "string"}
WORST = 5


class _Entry(msgspec.Struct):
    case: int
    passed: bool


@dataclass(frozen=True, eq=False)
class Campaign:
    """`campaign["altitude_peak_ft"]` has a value for each case, in order."""

    folder: Path
    summary: dict[str, Any]
    outcomes: list[Outcome]

    def __getitem__(self, name: str) -> NDArray[Any]:
        return _column(self.outcomes, name)

    def scenario(self, case: int) -> Path:
        """The file that flies this case alone."""
        return case_folder(self.folder, case) / run_folder.SCENARIO


def case_folder(folder: Path, case: int) -> Path:
    return folder / "cases" / str(case)


def is_campaign(folder: Path) -> bool:
    return (folder / HEADER).exists()


def open_campaign(folder: str | PathLike[str]) -> Campaign:
    """Finished or not."""
    folder = Path(folder)
    header = stored.read_document(folder / HEADER, 1)
    outcomes = sorted(_outcomes(folder), key=lambda outcome: outcome["case"])
    return Campaign(folder, _summary(header, outcomes), outcomes)


@contextmanager
def journal(folder: Path, plan: Plan, runs: int) -> Iterator[tuple[set[int], Callable[[Outcome], None]]]:
    """Start or resume. Yields the cases that are done, and a way to add one."""
    if folder.exists() and not (folder / JOURNAL).exists():
        run_folder.refuse_used(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / JOURNAL).open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder}: another campaign is running there") from None
        texts = run_folder.plan_texts(plan.scenario, plan.vehicle)
        if is_campaign(folder):
            _check_same(folder, texts, runs)
        else:
            for name, text in texts.items():
                (folder / name).write_text(text, encoding="utf-8")
        _write_json(
            folder / HEADER,
            {"version": run_folder.VERSION, "runs": runs, "law": plan.scenario.controller["law"]},
        )
        file.truncate((folder / JOURNAL).read_bytes().rfind(b"\n") + 1)  # a line that a crash cut short

        def add(outcome: Outcome) -> None:
            file.write(json.dumps(outcome).encode() + b"\n")
            file.flush()

        done = {outcome["case"] for outcome in _outcomes(folder)}
        try:
            yield done, add
        finally:
            _write_results(open_campaign(folder))


def write_case(folder: Path, case: int, scenario: Scenario, vehicle: Vehicle) -> None:
    place = case_folder(folder, case)
    shutil.rmtree(place, ignore_errors=True)  # left by an interrupted campaign
    place.mkdir(parents=True)
    run_folder.write_plan(scenario, vehicle, place)


def _outcomes(folder: Path) -> list[Outcome]:
    outcomes: dict[int, Outcome] = {}
    for outcome in stored.read_lines(folder / JOURNAL, Any):
        try:
            case = msgspec.convert(outcome, _Entry).case
        except msgspec.ValidationError as error:
            raise InputError(f"{folder / JOURNAL}: outcome {len(outcomes) + 1} is damaged: {error}") from None
        if outcomes.setdefault(case, outcome) is not outcome:
            raise InputError(f"{folder / JOURNAL}: damaged: case {case} is there twice")
    return list(outcomes.values())


def _check_same(folder: Path, texts: dict[str, str], runs: int) -> None:
    for name, text in texts.items():
        if (folder / name).read_text(encoding="utf-8") != text:
            raise InputError(
                f"{folder / name}: this folder holds another campaign, which is never overwritten"
            )
    if runs < (before := stored.read_document(folder / HEADER, 1)["runs"]):
        raise InputError(f"--runs: {folder} holds a campaign of {before} runs, which can only grow")


def _column(outcomes: list[Outcome], name: str) -> NDArray[Any]:
    if name not in COLUMNS:
        raise KeyError(f"no column {name}; there are {', '.join(COLUMNS)}")
    return np.array([outcome.get(name, np.nan if COLUMNS[name] == "double" else "") for outcome in outcomes])


def _summary(header: dict[str, Any], outcomes: list[Outcome]) -> dict[str, Any]:
    def spread(name: str) -> dict[str, float | None]:
        values = _column([outcome for outcome in outcomes if name in outcome], name)
        figures = np.percentile(values, [50, 95, 100]).tolist() if len(values) else [None] * 3
        return dict(zip(("p50", "p95", "max"), figures, strict=True))

    def worst(name: str) -> list[int]:
        ranked = sorted(outcomes, key=lambda outcome: (outcome["passed"], -outcome.get(name, np.inf)))
        return [outcome["case"] for outcome in ranked[:WORST]]

    return {
        "version": run_folder.VERSION,
        "law": header["law"],
        "runs": len(outcomes),
        "passed": sum(outcome["passed"] for outcome in outcomes),
        "complete": len(outcomes) == header["runs"],
        "tracking": {name: spread(name) for name in TRACKING},
        "effort": {EFFORT: spread(EFFORT)},
        "worst": {name: worst(name) for name in TRACKING[:2]},
    }


def _write_results(campaign: Campaign) -> None:
    import pyarrow
    from pyarrow import parquet

    with replacing(campaign.folder / TABLE) as draft:
        parquet.write_table(
            pyarrow.Table.from_pylist(campaign.outcomes, pyarrow.schema(COLUMNS.items())), draft
        )
    _write_json(campaign.folder / run_folder.SUMMARY, campaign.summary)


def _write_json(path: Path, document: dict[str, Any]) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(document, indent=2) + "\n")
