"""The folder of a campaign or a sweep, described in docs/campaigns.md. Its journal lets it resume."""

import fcntl
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec
from msgspec.structs import replace

from fcs.errors import InputError
from fcs.laws import catalogue
from fcs.tables import convert, to_plain
from hil.campaign.bisection import Bisection
from hil.campaign.cases import Case, Outcome
from hil.files import write_text
from plant_server.record import run_folder, stored
from plant_server.record.build import build

VERSION = 2
HEADER, JOURNAL, TABLE = "campaign.json", "outcomes.jsonl", "results.parquet"


class Header(msgspec.Struct, omit_defaults=True):
    version: int
    runs: int  # 2 for a bisection, which counts only its ends
    law: str
    inputs: list[str] = []  # the names of each outcome's inputs
    varied: list[list[Any]] | None = None  # in a sweep of combinations, the values of each input
    bisection: Bisection | None = None
    commands_cut_off: list[dict[str, float]] = []  # the commands that any case ends too early to reach
    law_sha256: str | None = None  # the hashes of the users' laws among the cases
    release: str | None = None  # the version, with the hash of its code

    @property
    def kind(self) -> str:
        return "sweep" if self.varied or self.bisection else "campaign"


def describe(cases: Sequence[Case], runs: int, **sweep: Any) -> Header:
    """Return the folder's header. `cases` may be a sample, if it includes every law and every command."""
    laws = ", ".join(
        dict.fromkeys(str(case.scenario.controller.get("law", catalogue.DEFAULT)) for case in cases)
    )
    hashes = " ".join(dict.fromkeys(filter(None, (case.law_sha256 for case in cases)))) or None
    cut_off = dict.fromkeys(command for case in cases for command in case.scenario.commands_cut_off)
    return Header(
        VERSION,
        runs,
        laws,
        list(cases[0].inputs),
        commands_cut_off=list(map(to_plain, cut_off)),
        law_sha256=hashes,
        release="{release} ({code})".format(**build()),
        **sweep,
    )


def case_folder(folder: Path, case: int) -> Path:
    return folder / "cases" / str(case)


def holds_cases(folder: Path) -> bool:
    return (folder / HEADER).exists()


def read_header(folder: Path) -> Header:
    if not holds_cases(folder):
        raise InputError(f"{folder}: not the folder of a campaign or a sweep, as it has no {HEADER}")
    return convert(stored.read_document(folder / HEADER, VERSION), Header, f"{folder / HEADER}: damaged")


def read_outcomes(folder: Path, header: Header) -> list[Outcome]:
    """Return the journal's outcomes, sorted by case number."""
    outcomes: dict[int, Outcome] = {}
    for outcome in stored.read_lines(folder / JOURNAL, Outcome):
        damaged = f"{folder / JOURNAL}: damaged: case {outcome.case}"
        if outcomes.setdefault(outcome.case, outcome) is not outcome:
            raise InputError(f"{damaged} is there twice")
        if outcome.case < 0 or (outcome.case >= header.runs and not header.bisection):
            raise InputError(f"{damaged} is not one of the {header.runs} in {HEADER}")
        if len(outcome.inputs) != len(header.inputs):
            raise InputError(
                f"{damaged} has {len(outcome.inputs)} inputs, and {HEADER} names {len(header.inputs)}"
            )
    return [outcomes[case] for case in sorted(outcomes)]


class Journal:
    """Appends outcomes to a folder that this process has locked."""

    def __init__(self, folder: Path, header: Header, file: IO[bytes]) -> None:
        self.folder, self._file = folder, file
        self.done = {outcome.case: outcome for outcome in read_outcomes(folder, header)}

    def write_case(self, number: int, case: Case) -> None:
        place = case_folder(self.folder, number)
        shutil.rmtree(place, ignore_errors=True)  # left by an interrupted campaign
        place.mkdir(parents=True)
        run_folder.write_plan(case.scenario, case.vehicle, place)

    def add(self, outcome: Outcome) -> None:
        self._file.write(stored.line(outcome))
        self._file.flush()
        self.done[outcome.case] = outcome


def check(folder: Path | None) -> None:
    if not (folder and (folder / JOURNAL).exists()):
        run_folder.check_unused(folder)


@contextmanager
def journal(wanted: Path | None, header: Header, nominal: Case) -> Iterator[Journal]:
    """Lock a folder and open its journal, to start a campaign or sweep or to resume one."""
    check(wanted)
    folder = run_folder.claim_folder(wanted, f"{header.kind}-")
    with (folder / JOURNAL).open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{folder}: another campaign or sweep is running there") from None
        if holds_cases(folder):
            _check_resumable(folder, header, nominal)
        elif file.tell():
            raise InputError(f"{folder}: damaged: it has outcomes, but no {HEADER} to say what flew")
        else:
            for name, text in run_folder.plan_texts(nominal.scenario, nominal.vehicle).items():
                (folder / name).write_text(text, encoding="utf-8")
        write_text(folder / HEADER, stored.line(header).decode())
        file.truncate((folder / JOURNAL).read_bytes().rfind(b"\n") + 1)  # drop a line left partial by a crash
        yield Journal(folder, header, file)


def check_same(folder: Path, case: Case, kind: str) -> None:
    for name, text in run_folder.plan_texts(case.scenario, case.vehicle).items():
        if (folder / name).read_text(encoding="utf-8") != text:
            raise InputError(f"{folder / name}: this folder holds another {kind}, which is never overwritten")


def _check_resumable(folder: Path, header: Header, nominal: Case) -> None:
    before = read_header(folder)
    if before.version != VERSION:
        raise InputError(
            f"{folder}: an earlier release judged these flights by a laxer verdict, "
            "so they cannot be added to; give a new --out"
        )
    check_same(folder, nominal, before.kind)
    if before.law == header.law and before.law_sha256 != header.law_sha256:
        raise InputError(f"{folder}: {header.law} has changed since these cases were flown; give a new --out")
    if before.release != header.release:
        raise InputError(
            f"{folder}: release {before.release} flew these, and this is {header.release}; give a new --out"
        )
    if stored.line(replace(before, runs=header.runs)) != stored.line(header):
        raise InputError(
            f"{folder / HEADER}: this folder holds another {before.kind}, which is never overwritten"
        )
    if header.runs < before.runs:
        raise InputError(f"--runs: {folder} holds a campaign of {before.runs} runs, which can only grow")
