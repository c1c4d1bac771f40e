"""hil tune."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option, secho

from fcs.errors import FAILED, PASSED
from hil.commands import options
from hil.pasting import pasteable

if TYPE_CHECKING:
    from hil.design.tuning import Tuning


def tune(
    out: Annotated[Path, Option(metavar="FILE", help="The file to write the tuned scenario to.")],
    scenario: options.Scenario = None,
    law: Annotated[
        str | None, Option("--law", metavar="LAW", help="The law to tune: dnn or dnn-kalman.")
    ] = None,
    assignments: options.Assignments = None,
    force: options.Force = False,
) -> None:
    """Find the settings of dnn or dnn-kalman for a scenario's vehicle, and check them in flight."""
    from hil.commands.display import counting
    from hil.design import tuning
    from hil.flying.prepare import prepare
    from hil.flying.saving import check_out
    from plant_server.scenario import overrides

    plan = prepare(scenario, overrides.parse(assignments or []), law).plan
    check_out(out, plan.scenario, force=force)
    with counting("stages", tuning.stages(plan)) as on_progress:
        tuned = tuning.tune(plan, on_progress)
    tuned.write(out, force=force)
    (_show_linear if tuned.damping else _show_trials)(tuned)
    peaks = "flight: peak errors {velocity_peak_ft_s:.3g} ft/s and {altitude_peak_ft:.3g} ft"
    print(peaks.format(**tuned.summary["tracking"]))
    print(f"wrote {out}; to try it on dispersed vehicles: {pasteable('campaign', out)}")
    secho(
        "PASS" if tuned.passed else f"FAIL: {'; '.join(tuned.reasons)}", fg="green" if tuned.passed else "red"
    )
    raise Exit(PASSED if tuned.passed else FAILED)


def _show_trials(tuned: "Tuning") -> None:
    from hil.reports.tables import Table

    Table(
        "Settings", ("name", "value"), [(name, str(value)) for name, value in tuned.controller.items()]
    ).show()
    cases = "{failed} of {flown} short flights of further dispersed vehicles failed".format(**tuned.cases)
    secho(cases, fg="yellow" if tuned.cases["failed"] else None)


def _show_linear(tuned: "Tuning") -> None:
    from hil.design import loop, search
    from hil.design.margin_report import TITLES
    from hil.reports.tables import Table

    settings = [(name, tuned.controller[name]) for name in (*search.ROUGH, *search.GAINS)]
    for name in search.BY_ROW:
        values = ", ".join(f"{tuned.controller[name][row]:g}" for row in loop.LEARNT)
        settings.append((f"{name} of V, gamma, Q", values))
    Table("Settings", ("name", "value"), settings).show()
    header = ("margin", "nominal", "at rad/s", "worst case", "flown inside", "flown beyond", "confirmed")
    if tuned.margins:
        Table(
            "Margins", header, [_margin(tuned, name, kind) for name in tuned.margins for kind in TITLES]
        ).show()

    cases = tuned.cases
    print(f"{cases['linearised']} linearised cases; {cases['skipped']} could not be trimmed and were skipped")
    if cases["stand_ins"]:
        print(f"too few could be trimmed, so {cases['stand_ins']} cases disperse the nominal linear model")
    if cases["unstable"]:
        secho(f"warning: {cases['unstable']} cases are unstable; the margins leave them out", fg="yellow")
    print(
        "least damping except bending: {nominal:.2f} nominal, {worst:.2f} worst case".format(**tuned.damping)
    )


def _margin(tuned: "Tuning", name: str, kind: str) -> list[object]:
    from hil.design.margin_report import TITLES

    nominal, worst = (getattr(margins[name], kind) for margins in (tuned.margins, tuned.worst_margins))
    row: list[object] = [f"{name}: {TITLES[kind]}", nominal.value]
    row += [None if math.isnan(nominal.frequency_rad_s) else nominal.frequency_rad_s, worst.value]
    for probe in tuned.probes:
        if (probe.input, probe.margin) == (name, kind):
            flights = ((probe.inside, probe.stable_inside), (probe.beyond, probe.stable_beyond))
            verdicts = [f"{value:.3g} {'stable' if stable else 'unstable'}" for value, stable in flights]
            return [*row, *verdicts, probe.confirmed]
    return [*row, None, None, None]
