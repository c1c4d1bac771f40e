"""hil campaign and sweep."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

from typer import Option, secho

from fcs.errors import InputError
from hil.commands import options

if TYPE_CHECKING:
    from pathlib import Path

    from hil.campaign.results import Campaign, Sweep
    from hil.campaign.workers import PoolOptions
    from hil.commands.verdicts import VerdictOutput


def campaign(
    scenario: options.Scenario = None,
    runs: Annotated[int, Option(metavar="N", help="The number of dispersed flights.")] = 100,
    law: options.Law = None,
    duration: options.Duration = None,
    rate: options.Rate = None,
    out: options.Resumable = None,
    assignments: options.Assignments = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    junit: options.Junit = None,
) -> None:
    """Run a Monte Carlo campaign: fly one controller on many dispersed vehicles.

    To resume a campaign, give the same --out folder again.
    """
    from hil.campaign import monte_carlo
    from hil.commands.verdicts import VerdictOutput

    with ExitStack() as stack:
        output = VerdictOutput(stack, as_json=as_json, junit=junit)
        setup = monte_carlo.nominal(scenario, options.changes(assignments, duration, rate), law)
        with _pool_options(workers, scheduler) as pool_options:
            flown = monte_carlo.fly(setup, runs, out, pool_options)
        _conclude(flown, flown.summary, out, output)


def sweep(
    scenario: options.Scenario = None,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=V1,V2,...", help="Fly each value of KEY. Repeat the option to fly every combination."
        ),
    ] = None,
    find: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=PASSING:FAILING",
            help="Bisect between a value of KEY that passes and one that fails.",
        ),
    ] = None,
    resolution: Annotated[
        float | None,
        Option(
            metavar="STEP",
            help="With --find: stop when the two values are this close. "
            "Default: 1 for an integer key, otherwise 0.1% of the range.",
        ),
    ] = None,
    law: options.Law = None,
    duration: options.Duration = None,
    rate: options.Rate = None,
    out: options.Resumable = None,
    assignments: options.Assignments = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
    junit: options.Junit = None,
) -> None:
    """Fly every combination of some keys' values, or find the value at which flights start to fail."""
    from hil.campaign import sweep as sweeping
    from hil.commands.verdicts import VerdictOutput
    from hil.flying.laws import Asked

    with ExitStack() as stack:
        output = VerdictOutput(stack, as_json=as_json, junit=junit)
        base = sweeping.Base(scenario, options.changes(assignments, duration, rate), Asked(law))
        varied, ends = (
            _lists("--vary", vary, ",", "V1,V2,..."),
            _lists("--find", find, ":", "PASSING:FAILING"),
        )
        with _pool_options(workers, scheduler) as pool_options:
            flown = sweeping.fly(base, varied, ends, resolution, out, pool_options)
        _conclude(
            flown, {"passes": flown.passes, "fails": flown.fails} if find else flown.summary, out, output
        )


def _lists(option: str, assignments: list[str] | None, separator: str, expected: str) -> dict[str, list[Any]]:
    from plant_server.scenario.overrides import split, value_of

    lists: dict[str, list[Any]] = {}
    for key, text in (split(option, assignment, expected) for assignment in assignments or []):
        where, parts = f"{option} {key}", [part.strip() for part in text.split(separator)]
        if key in lists or not all(parts):
            raise InputError(f"{where}: expected once, as KEY={expected}")
        nested = any(mark in text for mark in "[{\"'")  # then a comma may be inside a value
        lists[key] = value_of(where, f"[{text}]") if nested else [value_of(where, part) for part in parts]
    return lists


@contextmanager
def _pool_options(workers: int | None, scheduler: str | None) -> Iterator["PoolOptions"]:
    from hil.campaign.workers import PoolOptions
    from hil.commands.display import counting

    with counting("flights") as on_progress:
        yield PoolOptions(workers, scheduler, on_progress, lambda text: print(text, file=sys.stderr))


def _conclude(
    flown: "Campaign | Sweep", document: object, out: "Path | None", output: "VerdictOutput"
) -> NoReturn:
    from hil.pasting import pasteable
    from hil.reports import case_tables
    from hil.results import junit
    from plant_server.verdict import wording

    lines = wording.cut_off(flown.header.commands_cut_off) | {
        "for figures": pasteable("report", flown.folder)
    }
    if flown.flown:
        for table in case_tables.tables(flown):
            table.show()
        lines.update([case_tables.fly_alone(flown)])
    if not flown.complete:
        lines["to resume"] = pasteable(*sys.argv[1:], *([] if out else ["--out", flown.folder]))
    print(wording.aligned(lines))
    word = ("FOUND" if flown.header.bisection else "PASS") if flown.passed else "FAIL"
    ending = "" if flown.complete else ", and it was interrupted"
    secho(f"{word}: {case_tables.headline(flown)}{ending}", fg="green" if flown.passed else "red")
    output.finish(f"hil {flown.header.kind}", document, junit.of_cases(flown), passed=flown.passed)
