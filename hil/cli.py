"""The `hil` command."""

import os
from typing import Annotated

import typer

from fcs import __version__
from fcs.errors import exit_on_bad_input
from hil.commands import bench, campaign, files, fly, identify, margins, model, report, target, tune

app = typer.Typer(
    no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False
)
for command in (
    fly.run,
    files.init,
    files.config,
    fly.export,
    fly.replay,
    fly.scenario,
    fly.weights,
    report.report,
    report.plot,
    model.trim,
    model.linearize,
    margins.margins,
    tune.tune,
    files.keys,
    campaign.campaign,
    campaign.sweep,
    report.paper,
    identify.identify,
    bench.bench,
    bench.doctor,
    target.bundle,
    target.deploy,
):
    # Without short_help, `hil --help` cuts each summary off at the end of the line.
    app.command(short_help=(command.__doc__ or "").partition("\n")[0])(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _bench(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    """A hardware-in-the-loop flight-control bench. Exit status: 0 passed, 1 failed, 2 bad input."""


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are small, and idle BLAS threads spin
    with exit_on_bad_input("hil"):
        app(prog_name="hil")
