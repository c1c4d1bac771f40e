"""hil report, plot and paper."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hil.commands import options

Format = StrEnum("Format", ["pdf", "svg", "png"])


def report(
    folders: Annotated[
        list[Path], Argument(metavar="RUN", help="Run folders, campaign folders, or one sweep's folder.")
    ],
    out: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The page to write. Default: RUN/report.html, "
            "or for several runs comparison.html in the first folder.",
        ),
    ] = None,
) -> None:
    """Write one HTML page for a run, several runs overlaid, a campaign or a sweep."""
    from hil.reports import folders as reports

    print(f"wrote {reports.report(folders, out)}")


def plot(
    folders: Annotated[list[Path], Argument(metavar="RUN", help="Run folders.")],
    signal: Annotated[
        list[str],
        Option(metavar="NAME", help="A signal to draw. Repeat for more panels; A,B draws both in one panel."),
    ],
    out: Annotated[Path, Option(metavar="FILE", help="A .pdf, .svg or .png file.")],
    from_s: Annotated[
        float | None, Option("--from", metavar="S", help="The first time to draw. Default: the start.")
    ] = None,
    to_s: Annotated[
        float | None, Option("--to", metavar="S", help="The last time to draw. Default: the end.")
    ] = None,
    width: Annotated[
        str, Option(metavar="MM", help="The width: a number of millimetres, column (88 mm) or page (181 mm).")
    ] = "column",
    label: Annotated[
        list[str] | None,
        Option(
            metavar="TEXT", help="A legend label. Give one for each run. Default: the run's folder and law."
        ),
    ] = None,
) -> None:
    """Draw signals of one or several runs, as a figure for print."""
    from hil.results import plotting
    from plant_server.record.reading import open_record

    plotting.plot(list(map(open_record, folders)), signal, (from_s, to_s), width, label or [], out)
    print(f"wrote {out}")


def paper(
    out: options.Out = None,
    runs: Annotated[
        int,
        Option(metavar="N", help="The number of identification flights, each with a random constant input."),
    ] = 500,
    seed: Annotated[int, Option(metavar="N", min=0, max=2**63 - 1, help="The seed of those inputs.")] = 0,
    figures: Annotated[Format, Option(help="The format of the figures for print.")] = Format.pdf,
) -> None:
    """Fly the paper's experiments, and compare its claims with the results."""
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
    reporting.write(folder, results, findings, figures.value)
    print(*reporting.lines(findings), reporting.tally(findings), sep="\n")
    print(f"wrote {folder / REPORT}, {folder / reporting.FIGURES} and {folder / reporting.PRINTED}/")
