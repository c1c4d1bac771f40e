"""hil run, replay and export."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, secho

from fcs.errors import FAILED, PASSED
from hil.commands import options


class Mode(StrEnum):
    realtime = "realtime"
    lockstep = "lockstep"
    inprocess = "inprocess"


def run(
    scenario: options.Scenario = None,
    mode: Annotated[
        Mode, Option(help="Paced by the clock, by the controller, or in one process.")
    ] = Mode.realtime,
    duration: options.Duration = None,
    rate: options.Rate = None,
    law: options.Law = None,
    out: options.Out = None,
    assignments: options.Assignments = None,
    external: Annotated[bool, Option("--external", help="Wait for a controller that you start.")] = False,
    target: options.Target = None,
    strict: Annotated[bool, Option("--strict", help="Refuse to fly unless real time is granted.")] = False,
) -> None:
    """Fly a scenario, print its verdict and leave a run folder."""
    from hil.commands.display import flight_progress
    from hil.flying import modes
    from hil.flying.prepare import prepare
    from hil.target.choice import choose_starter
    from plant_server.scenario import overrides
    from plant_server.verdict import wording

    changes = overrides.parse(assignments or []) | overrides.given({"duration_s": duration, "rate_hz": rate})
    starter = choose_starter(target, external=external)
    setup = prepare(scenario, changes | ({"realtime.strict": True} if strict else {}), law, starter.defaults)
    with flight_progress() as observer:
        flown, _ = modes.fly(setup, mode.value, out, observer, keep=True, starter=starter)
    places = {"run folder": str(flown.folder), "for figures": f"hil report {shlex.quote(str(flown.folder))}"}
    print(wording.aligned(wording.describe(flown.summary) | places))
    secho(wording.verdict(flown.summary), fg="green" if flown.summary.passed else "red")
    raise Exit(PASSED if flown.summary.passed else FAILED)


def replay(
    folder: options.RunFolder,
    tolerance: Annotated[
        float | None, Option(help="Relative. Default: 0 on the build and CPU that recorded, 1e-8 elsewhere.")
    ] = None,
) -> None:
    """Fly a record again, and name the first tick and signal that differ."""
    from hil.flying import rerun

    result = rerun.replay(folder, tolerance)
    for note in result.notes:
        print(note)
    if result.difference:
        secho("DIFFERS at tick {}: {} was {}, and replays as {}".format(*result.difference), fg="red")
        raise Exit(FAILED)
    closeness = f"within {result.tolerance:g}" if result.tolerance else "bit for bit"
    secho(f"MATCHES {closeness} over {result.ticks:,} ticks", fg="green")


def export(
    folder: options.RunFolder,
    file: Annotated[Path, Argument(metavar="FILE", help="Ends in .csv, .parquet or .mat.")],
) -> None:
    """Write a run as a table, a row a tick."""
    from hil.results.run import open_run

    flown = open_run(folder)
    flown.export(file)
    print(f"{file}: {len(flown.rows):,} rows{'' if flown.summary['complete'] else ' of an incomplete run'}")
