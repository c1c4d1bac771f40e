"""What a chart shows. page.py draws it in a browser, and printing.py with Matplotlib."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hil.reports.style import Pen


@dataclass
class Series:
    name: str  # in the legend, where one entry stands for all series of that name
    x: ArrayLike
    y: ArrayLike  # NaN breaks a line, or ends the outline of an area
    pen: Pen
    _: KW_ONLY
    shape: Literal["line", "area"] | None = "line"
    marker: Literal["dot", "cross", "plus", "bar"] | None = None
    weight: float = 1  # of the line, where 1 is the usual
    texts: Sequence[str] = ()  # shown on hover, one for each point
    owner: str | None = None  # the series is hidden with the run of that name
    # Its samples are too far apart to join. They are dots wherever few enough are in view to tell them apart.
    sparse: bool = False
    backdrop: bool = False  # it is faint, and the axes need not cover it


class Axis(NamedTuple):
    log: bool = False
    range: tuple[float, float] | None = None
    ticks: Mapping[float, str] | None = None
    step: float | None = None


class Mark(NamedTuple):
    """Something that happened at one time, or during a stretch of it."""

    start_s: float
    end_s: float
    label: str
    owners: Sequence[str]  # the runs that it happened in
    colour: str


@dataclass
class Panel:
    title: str  # of the vertical axis
    series: list[Series] = field(default_factory=list)
    x_axis: Axis = field(default_factory=Axis)
    y_axis: Axis = field(default_factory=Axis)
    keys: Mapping[str, Pen] = field(default_factory=dict)  # for print: names its signals, if it has several
    levels: Sequence[float] = ()  # limits, drawn as dashed lines


@dataclass
class Chart:
    title: str
    panels: Sequence[Panel]
    x_title: str
    columns: int = 2
    _: KW_ONLY
    # Which panels zoom together along x. "page" links all the charts that have this value.
    zooms: Literal["panel", "chart", "page"] = "chart"
    height_px: int = 190  # of a panel's plotting area
    marks: Sequence[Mark] = ()
    name: str | None = None  # for links and files; by default it is made from the title


LOG = Axis(log=True)


def points(name: str, x: ArrayLike, y: ArrayLike, colour: str, texts: Sequence[str] = ()) -> Series:
    return Series(name, x, y, Pen(colour), shape=None, marker="dot", texts=texts)


def axis_for(values: NDArray[np.float64]) -> Axis:
    """Return a logarithmic axis if the values span two decades, as they do once a flight is lost."""
    positive = values[values > 0]
    return Axis(log=bool(len(positive) and positive.max() > 100 * positive.min()))


def legend(chart: Chart) -> list[Series]:
    """Return one series for each name in the legend, preferring a line to an area."""
    entries: dict[str, Series] = {}
    for series in (series for panel in chart.panels for series in panel.series if series.name):
        if series.name not in entries or entries[series.name].shape == "area":
            entries[series.name] = series
    return list(entries.values())
