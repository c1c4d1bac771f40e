"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Scenario = Annotated[
    Path | None, Argument(metavar="[SCENARIO]", help="Default: the paper's manoeuvre.", show_default=False)
]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run folder.")]
Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a key of the scenario. Repeatable.")
]
Law = Annotated[
    str | None, Option(metavar="NAME", help="dnn, dnn-paper, backstepping, lqr or package.module:Class.")
]
Duration = Annotated[float | None, Option(metavar="S", help="Seconds of flight.")]
Rate = Annotated[float | None, Option(metavar="HZ", help="Ticks a second.")]
Out = Annotated[Path | None, Option(metavar="DIR", help="A new or empty folder. Default: under ./runs.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Force = Annotated[bool, Option("--force", help="Replace FILE if it exists.")]
Target = Annotated[str | None, Option(metavar="USER@HOST", help="Use the controller deployed there.")]
