"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Scenario = Annotated[
    Path | None, Argument(metavar="[SCENARIO]", help="Default: the paper's manoeuvre.", show_default=False)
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
        help="dnn, dnn-kalman, dnn-paper, backstepping, lqr, package.module:Class, FILE.so or FILE.fmu.",
    ),
]
Duration = Annotated[float | None, Option(metavar="S", help="Seconds of flight.")]
Rate = Annotated[float | None, Option(metavar="HZ", help="Ticks a second.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="A new or empty folder. Default: under ./runs.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Junit = Annotated[Path | None, Option(metavar="FILE", help="Also write the verdict as JUnit XML.")]
Workers = Annotated[int | None, Option(metavar="N", help="Default: one for each core.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Of a Dask cluster to fly on.")]
Resumable = Annotated[
    Path | None,
    Option("--out", metavar="DIR", help="A new or empty folder, or one to resume. Default: under ./runs."),
]
External = Annotated[bool, Option("--external", help="Wait for a controller that you start.")]
Force = Annotated[bool, Option("--force", help="Replace FILE if it exists.")]
Target = Annotated[str | None, Option(metavar="USER@HOST", help="Use the controller deployed there.")]


def changes(assignments: list[str] | None, duration: float | None, rate: float | None) -> dict[str, Any]:
    """`--duration` and `--rate` win over `--set`."""
    from plant_server.scenario import overrides

    return overrides.parse(assignments or []) | overrides.given({"duration_s": duration, "rate_hz": rate})
