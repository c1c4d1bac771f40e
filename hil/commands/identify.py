"""hil identify."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from fcs.errors import FAILED, InputError
from hil.commands import options


def identify(
    records: Annotated[
        list[Path], Argument(metavar="RECORD...", help="Run folders; text, Parquet or MAT files.")
    ],
    out: Annotated[Path, Option(metavar="FILE", help="The vehicle; its report is written beside it.")] = Path(
        "learned.toml"
    ),
    test: Annotated[list[Path] | None, Option(metavar="RECORD", help="Held out. Repeatable.")] = None,
    vehicle: Annotated[
        Path | None, Option(metavar="FILE", help="Gives mass, geometry, modes and actuators.")
    ] = None,
    extend: Annotated[Path | None, Option(metavar="FILE", help="A learned vehicle to carry on from.")] = None,
    table: Annotated[
        list[str] | None, Option(metavar="NAME=FILE", help="Train a network from a table, and freeze it.")
    ] = None,
    freeze: Annotated[list[str] | None, Option(metavar="NAME", help="With --extend: leave as it is.")] = None,
    truth: Annotated[
        Path | None, Option(metavar="FILE", help="The true vehicle, for the report only.")
    ] = None,
    fuel: Annotated[float | None, Option(help="Of files that have no fuel column. Default: 0.5.")] = None,
    columns: Annotated[Path | None, Option(metavar="FILE", help="Maps your column names and units.")] = None,
    seed: int = 0,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Learn thrust, lift, drag and moment from flight records, as a vehicle file."""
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
