"""hil identify."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from fcs.errors import FAILED, InputError
from hil.commands import options


def identify(
    records: Annotated[
        list[Path],
        Argument(metavar="RECORD", help="Flight records: run folders, or text, Parquet or MAT files."),
    ],
    out: Annotated[
        Path, Option(metavar="FILE", help="The vehicle file to write. Its report is written beside it.")
    ] = Path("learned.toml"),
    test: Annotated[
        list[Path] | None,
        Option(metavar="RECORD", help="A record to test on, which is not used for training. Repeatable."),
    ] = None,
    vehicle: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The vehicle file that gives the mass, geometry, bending modes and actuators.",
        ),
    ] = None,
    extend: Annotated[
        Path | None, Option(metavar="FILE", help="Continue training from this learned vehicle.")
    ] = None,
    table: Annotated[
        list[str] | None,
        Option(metavar="NAME=FILE", help="Train the network NAME from a table of values, then freeze it."),
    ] = None,
    freeze: Annotated[
        list[str] | None, Option(metavar="NAME", help="With --extend: do not retrain this network.")
    ] = None,
    truth: Annotated[
        Path | None,
        Option(metavar="FILE", help="The true vehicle. It is used only for comparison in the report."),
    ] = None,
    fuel: Annotated[
        float | None, Option(help="The fuel level for files that have no fuel column. Default: 0.5.")
    ] = None,
    columns: Annotated[
        Path | None,
        Option(metavar="FILE", help="A file that maps your column names and units to the bench's."),
    ] = None,
    seed: Annotated[int, Option(help="The random seed for training.")] = 0,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Learn thrust, lift, drag and moment from flight records, and write a vehicle file."""
    import msgspec

    from hil.commands.display import counting
    from hil.identification import job, training
    from hil.reports.tables import Table

    if malformed := [entry for entry in table or [] if "=" not in entry]:
        raise InputError(f"--table {malformed[0]}: expected NAME=FILE")
    tables = {name: Path(file) for name, _, file in (entry.partition("=") for entry in table or [])}
    if len(tables) < len(table or []):
        raise InputError("--table: a network takes one table; join their rows in one file")
    with counting("training steps", training.EVALUATIONS) as progress:
        choices = job.Options(test or [], vehicle, extend, tables, freeze or [], truth, fuel, seed, columns)
        result = job.identify(records, out, choices, force=force, progress=progress)
    for section in result.sections:
        if isinstance(section, str):
            print(section, file=sys.stderr if as_json else sys.stdout)
        elif isinstance(section, Table):
            section.show(stderr=as_json)
    print(f"wrote {result.vehicle} and {result.report}", file=sys.stderr)
    if as_json:
        print(msgspec.json.encode(result.figures).decode())
    if not result.fits:
        print("\n  ".join(["FAIL: the model cannot be trusted", *result.figures["reasons"]]), file=sys.stderr)
        raise Exit(FAILED)
