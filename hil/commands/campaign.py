"""hil campaign."""

from typing import Annotated

from typer import Exit, Option, secho

from fcs.errors import FAILED, PASSED
from hil.commands import options


def campaign(
    scenario: options.Scenario = None,
    runs: Annotated[int, Option(metavar="N", help="How many dispersed flights.")] = 100,
    law: options.Law = None,
    duration: options.Duration = None,
    rate: options.Rate = None,
    out: options.Out = None,
    assignments: options.Assignments = None,
    workers: Annotated[int | None, Option(metavar="N", help="Default: one for each core.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Of a Dask cluster to fly on.")] = None,
) -> None:
    """Fly dispersed vehicles with one controller. Given the same folder again, it resumes."""
    from hil.campaign import runner
    from hil.commands.display import counting
    from hil.flying.prepare import prepare
    from hil.reports.campaign_tables import tables
    from plant_server.record import run_folder
    from plant_server.scenario import overrides

    changes = overrides.parse(assignments or []) | overrides.given({"duration_s": duration, "rate_hz": rate})
    plan = prepare(scenario, changes, law).plan
    with counting("flights", runs) as on_progress:
        flown = runner.run(
            plan, runs, out or run_folder.claim_folder(None, "campaign-"), workers, scheduler, on_progress
        )
    for table in tables(flown):
        table.show()
    print(f"to fly a case alone: hil run {flown.scenario(0).parent.parent}/CASE/scenario.toml")
    print(f"for figures: hil report {flown.folder}")
    if not flown.summary["complete"]:
        print(f"interrupted; to resume, run the same command with --out {flown.folder}")
    passed = flown.summary["passed"]
    secho(
        f"{'PASS' if passed == runs else 'FAIL'}: {passed} of {runs} passed",
        fg="green" if passed == runs else "red",
    )
    raise Exit(PASSED if passed == runs else FAILED)
