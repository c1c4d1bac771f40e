"""The colours of pages and of printed figures. Labels and units are those of fcs/signals.py."""

from collections.abc import Iterator, Sequence
from itertools import chain, cycle, product
from typing import Literal, NamedTuple

Dash = Literal["solid", "dash", "dot", "dashdot"]

# Okabe and Ito's palette, which colour-blind readers can tell apart, and a few more.
BLUE, VERMILION, GREEN, PINK, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
OF_LAW = {"dnn": BLUE, "dnn-paper": VERMILION, "dnn-kalman": GREEN, "backstepping": PINK, "lqr": "#8c564b"}
SPARE = (ORANGE, "#7a5195", SKY, "#555555", "#b5b500")
REFERENCE, ESTIMATE, EVENT, NEUTRAL = "#222222", "#555555", "#7a5195", "#777777"
GOOD, BAD = "#007a58", "#b00020"
DASHES: tuple[Dash, ...] = ("solid", "dash", "dot", "dashdot")
AREA_OPACITY = 0.3


class Pen(NamedTuple):
    colour: str
    dash: Dash = "solid"


def pens() -> Iterator[Pen]:
    """Every colour, and then every colour again with the next dash."""
    return cycle(Pen(colour, dash) for dash, colour in product(DASHES, (*OF_LAW.values(), *SPARE)))


def pens_of(laws: Sequence[str | None]) -> list[Pen]:
    """Return a pen for each run.

    A built-in law has the same colour in every figure; its further runs, and other laws, get spare colours.
    """
    unused = (colour for law, colour in OF_LAW.items() if law not in laws)
    spare = chain(map(Pen, (*SPARE, *unused)), (pen for pen in pens() if pen.dash != "solid"))
    return [
        Pen(OF_LAW[law]) if law in OF_LAW and law not in laws[:index] else next(spare)
        for index, law in enumerate(laws)
    ]


def with_law(name: str, law: str | None) -> str:
    """Return the legend's label for a run or a campaign."""
    return name if law in (None, name) else f"{name} ({law})"
