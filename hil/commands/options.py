"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Scenario = Annotated[
    Path | None,
    Argument(metavar="SCENARIO", help="A scenario file. Default: the paper's manoeuvre.", show_default=False),
]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a key of the scenario. Repeatable.")
]
Law = Annotated[
    str | None,
    Option(
        "--law",
        metavar="LAW",
        help="The control law: dnn, dnn-kalman, dnn-paper, backstepping, lqr, "
        "or your own as package.module:Class, FILE.so or FILE.fmu.",
    ),
]
Duration = Annotated[float | None, Option(metavar="S", help="Seconds of flight.")]
Rate = Annotated[float | None, Option(metavar="HZ", help="The loop rate, in ticks per second.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="A new or empty folder for the results. Default: under ./runs.")
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Also write the verdict as JUnit XML.")]
Workers = Annotated[
    int | None, Option(metavar="N", help="The number of worker processes. Default: one for each core.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Fly on the Dask cluster whose scheduler has this address.")
]
Resumable = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="A new or empty folder, or one to resume. Default: under ./runs."),
]
External = Annotated[
    bool, Option("--external", help="Start no controller, and wait for one that you start yourself.")
]
Force = Annotated[bool, Option("--force", help="Replace FILE if it exists.")]
Target = Annotated[
    str | None, Option(metavar="USER@HOST", help="Use the controller that hil deploy installed on that host.")
]


def changes(assignments: list[str] | None, duration: float | None, rate: float | None) -> dict[str, Any]:
    """Return the scenario overrides. `--duration` and `--rate` take precedence over `--set`."""
    from plant_server.scenario import overrides

    return overrides.parse(assignments or []) | overrides.given({"duration_s": duration, "rate_hz": rate})
