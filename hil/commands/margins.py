"""hil margins."""

from contextlib import ExitStack
from typing import Annotated

from typer import Option, secho

from hil.commands import options
from hil.commands.fly import Mode


def margins(
    scenario: options.Scenario = None,
    law: options.Law = None,
    rate: options.Rate = None,
    out: options.Out = None,
    assignments: options.Assignments = None,
    mode: Annotated[
        Mode | None,
        Option(help="As for hil run. Default: inprocess, or lockstep with --external or --target."),
    ] = None,
    external: options.External = False,
    target: options.Target = None,
    amplitude: Annotated[float, Option(metavar="FACTOR", help="Scales the injected signals.")] = 1.0,
    period: Annotated[
        float, Option(metavar="S", help="The period of the injected multisines. Six periods are flown.")
    ] = 40.0,
    as_json: options.Json = False,
) -> None:
    """Measure any law's gain, phase, delay and disk margins in closed-loop flight."""
    from hil.commands.display import flight_progress
    from hil.commands.verdicts import VerdictOutput
    from hil.design import margin_report, measuring
    from hil.files import write_text
    from hil.reports.page import REPORT
    from hil.target.choice import choose_starter
    from plant_server.record import run_folder, stored

    with ExitStack() as stack:
        output = VerdictOutput(stack, as_json=as_json, junit=None)
        run_folder.check_unused(out)
        starter, changes = choose_starter(target, external=external), options.changes(assignments, None, rate)
        flown_in = mode or (Mode.lockstep if external or target else Mode.inprocess)
        with flight_progress() as observer:
            test = measuring.Test(amplitude, period)
            measured = measuring.measure(scenario, changes, law, flown_in.value, starter, test, observer)
        folder = run_folder.claim_folder(out, "margins-")
        write_text(
            folder / "margins.json", stored.text({"version": 1, "law": measured.law} | measured.document())
        )
        margin_report.write(folder / REPORT, measured)
        if measured.margins:
            margin_report.table(measured).show()
        print(*measured.notes, f"wrote {folder / REPORT}", sep="\n")
        if measured.reasons:
            secho("\n  ".join(["NOT MEASURED", *measured.reasons]), fg="red")
        output.finish("hil margins", measured.document(), [], passed=measured.measured)
