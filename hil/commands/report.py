"""hil report and paper."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hil.commands import options


def report(
    folders: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders, or campaign folders.")],
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Default: RUN/report.html, or for several comparison.html in the first."),
    ] = None,
) -> None:
    """Write one HTML page for a run, several runs overlaid, or a campaign."""
    from hil.reports import folders as reports

    print(f"wrote {reports.report(folders, out)}")


def paper(
    out: options.Out = None,
    runs: Annotated[int, Option(metavar="N", help="How many constant inputs to identify under.")] = 500,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**63 - 1, help="Of those inputs.")] = 0,
) -> None:
    """Fly the paper's experiments, and set its claims beside the results."""
    from hil.commands.display import counting
    from hil.paper import experiments
    from hil.paper import report as reporting
    from hil.reports.page import REPORT
    from plant_server.record import run_folder

    flights = experiments.flights(runs)
    run_folder.check_unused(out)
    with counting("flights", flights) as on_progress:
        results = experiments.run(runs, seed, on_progress)
    folder = run_folder.claim_folder(out, "paper-")
    findings = reporting.judge(results)
    reporting.write(folder, results, findings)
    print(*reporting.lines(findings), reporting.tally(findings), sep="\n")
    print(f"wrote {folder / REPORT} and {folder / reporting.FIGURES}")
