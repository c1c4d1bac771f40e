"""hil report and paper."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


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
