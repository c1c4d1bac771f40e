"""hil run, replay, export, scenario and weights."""

from contextlib import ExitStack
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, secho

from fcs.errors import FAILED, InputError
from hil.commands import options


class Mode(StrEnum):
    realtime = "realtime"
    lockstep = "lockstep"
    inprocess = "inprocess"


def run(
    scenario: options.Scenario = None,
    mode: Annotated[
        Mode,
        Option(
            help="realtime: paced by the clock. lockstep: the plant waits for each command. "
            "inprocess: the plant and the law share one process, with no link."
        ),
    ] = Mode.realtime,
    duration: options.Duration = None,
    rate: options.Rate = None,
    law: options.Law = None,
    out: options.Out = None,
    assignments: options.Assignments = None,
    external: options.External = False,
    target: options.Target = None,
    strict: Annotated[
        bool, Option("--strict", help="Refuse to fly unless the system grants the real-time settings.")
    ] = False,
    parent: Annotated[
        Path | None, Option("--from", metavar="RUN", help="Branch from this recorded run, at the time --at.")
    ] = None,
    at: Annotated[
        float | None, Option(metavar="SECONDS", help="With --from: the time at which to branch.")
    ] = None,
    console: Annotated[bool, Option("--console", help="Serve a web page that operates the flight.")] = False,
    paused: Annotated[bool, Option("--paused", help="With --console: start paused.")] = False,
    browser: Annotated[bool, Option("--open", help="With --console: open it in your browser.")] = False,
    as_json: options.Json = False,
    junit: options.Junit = None,
) -> None:
    """Fly a scenario, print its verdict and write a run folder."""
    from hil.commands.display import flight_progress
    from hil.commands.verdicts import VerdictOutput
    from hil.flying import branching, modes
    from hil.pasting import pasteable
    from hil.results.junit import of_run
    from hil.target.choice import choose_starter
    from plant_server.verdict import wording

    if (paused or browser) and not console:
        raise InputError(f"{'--paused' if paused else '--open'}: it needs --console")
    with ExitStack() as serving, ExitStack() as stack:
        output = VerdictOutput(stack, as_json=as_json, junit=junit)
        changes = options.changes(assignments, duration, rate) | ({"realtime.strict": True} if strict else {})
        starter = choose_starter(target, external=external)
        setup = branching.prepare(parent, at, scenario, changes, law, mode.value, starter)
        with flight_progress() as observer:
            if console:
                from hil.console.serving import ConsoleServer
                from hil.live.flight import Flight

                server = ConsoleServer(serving, opens_browser=browser)
                start = partial(Flight, setup, mode.value, out, starter=starter, keep=True, paused=paused)
                flown = server.fly(start, observer).record
                serving.callback(server.linger)
            else:
                flown, _ = modes.fly(setup, mode.value, out, observer, keep=True, starter=starter)
        summary = flown.summary
        places = {"run folder": str(flown.folder), "for figures": pasteable("report", flown.folder)}
        print(wording.aligned(wording.describe(summary) | places), *wording.requirements(summary), sep="\n")
        secho(wording.verdict(summary), fg="green" if summary.passed else "red")
        output.finish("hil run", summary, of_run(summary), passed=summary.passed)


def replay(
    folder: options.RunFolder,
    tolerance: Annotated[
        float | None,
        Option(
            help="The relative difference allowed. "
            "Default: 0 on the build and CPU that recorded the run, 1e-8 elsewhere."
        ),
    ] = None,
    law: Annotated[
        str | None,
        Option(
            "--law",
            metavar="LAW",
            help="Replay with this law and the recorded settings, for example if the law has moved.",
        ),
    ] = None,
) -> None:
    """Fly a recorded run again, and report the first tick and signal that differ."""
    from hil.flying import rerun

    result = rerun.replay(folder, tolerance, law)
    for note in result.notes:
        print(note)
    if result.difference:
        secho("DIFFERS at tick {}: {} was {}, and replays as {}".format(*result.difference), fg="red")
        raise Exit(FAILED)
    closeness = "bit for bit" if result.exact else f"within {result.tolerance:g}"
    scope = "" if result.law_rerun else ", for the plant alone: the law was not rerun"
    secho(f"MATCHES {closeness} over {result.ticks:,} ticks{scope}", fg="green")


def export(
    folder: options.RunFolder,
    file: Annotated[Path, Argument(metavar="FILE", help="The file to write: .csv, .parquet or .mat.")],
) -> None:
    """Write a run as a table, with one row for each recorded tick."""
    from hil.results.run import open_run

    flown = open_run(folder)
    flown.export(file)
    print(
        f"{file}: {len(flown.rows):,} rows{'' if flown.record.summary.complete else ' of an incomplete run'}"
    )


def scenario(
    folder: options.RunFolder,
    out: Annotated[Path, Option(metavar="FILE", help="The scenario to write.")],
    force: options.Force = False,
) -> None:
    """Write a run as a scenario that schedules the changes made in flight."""
    from hil.results.run import open_run

    open_run(folder).write_scenario(out, force=force)
    print(f"wrote {out}")


def weights(
    folder: options.RunFolder,
    out: Annotated[
        Path,
        Option(
            metavar="FILE", help="The file to write: the run's scenario, starting from the learnt weights."
        ),
    ],
    at: Annotated[
        float | None, Option(metavar="SECONDS", help="Take the weights at this time. Default: the end.")
    ] = None,
    force: options.Force = False,
) -> None:
    """Save what dnn-kalman learnt in a run, to start the next flight from it."""
    from msgspec.structs import replace

    from hil.flying.saving import check_outside, write_scenario
    from hil.results.run import open_run
    from plant_server.record.run_folder import VEHICLE

    flown = open_run(folder)
    check_outside(out, folder)
    changes = {"controller": flown.weights(at), "vehicle": str(folder / VEHICLE)}
    write_scenario(out, replace(flown.record.plan().scenario, **changes), force=force)
    print(f"wrote {out}")
