"""Grids of panels, as plain Plotly dicts: its figure classes take seconds to validate."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hil.reports.page import Chart, label

PANEL_PX, GAP_PX = 190, 62
GUTTER = 0.09  # of the width, between columns
GRID = {"gridcolor": "#e6eaee", "zerolinecolor": "#c8cfd6", "exponentformat": "e", "automargin": True}
LOG_AXIS = {
    "type": "log",
    "tickformat": "~g",
    "dtick": 1,
    "minor": {"showgrid": True, "gridcolor": "#f3f5f7"},
}


@dataclass
class Panel:
    title: str
    traces: list[dict[str, Any]] = field(default_factory=list)
    x_axis: dict[str, Any] = field(default_factory=dict)
    y_axis: dict[str, Any] = field(default_factory=dict)
    levels: Sequence[float] = ()  # limits, drawn as dashed lines
    spans: Sequence[tuple[float, float]] = ()  # shaded stretches of x


def trace(
    name: str, x: ArrayLike, y: ArrayLike, colour: str, dash: str = "solid", **more: Any
) -> dict[str, Any]:
    line = {"color": colour, "width": 1.4, "dash": dash}
    drawn = {"type": "scatter", "mode": "lines", "x": _packed(x), "y": _packed(y), "line": line}
    return (
        drawn
        | {"name": label(name), "legendgroup": label(name), "marker": {"color": colour, "size": 5}}
        | more
    )


def axis_for(values: NDArray[np.float64]) -> dict[str, Any]:
    """Logarithmic where the values span two decades, as they do once a flight is lost."""
    positive = values[values > 0]
    return LOG_AXIS if len(positive) and positive.max() > 100 * positive.min() else {}


def grid(
    title: str,
    panels: Sequence[Panel],
    x_title: str,
    columns: int = 2,
    *,
    linked: bool = True,
    panel_px: int = PANEL_PX,
    gutter: float = GUTTER,
) -> Chart:
    """With `linked`, zooming one panel along x zooms them all."""
    rows = math.ceil(len(panels) / columns)
    inner_px = rows * panel_px + (rows - 1) * GAP_PX
    data, shapes, titles, named = [], [], [], set()
    layout: dict[str, Any] = {
        "height": inner_px + 85,
        "margin": {"l": 60, "r": 170, "t": 30, "b": 55},
        "font": {"family": "system-ui, sans-serif", "size": 12},
    }
    for index, panel in enumerate(panels):
        row, column = divmod(index, columns)
        top, left = 1 - row * (panel_px + GAP_PX) / inner_px, column * (1 + gutter) / columns
        x, y = (f"{axis}{index + 1 if index else ''}" for axis in "xy")
        across: dict[str, Any] = {
            "domain": [left, min(1.0, left + (1 + gutter) / columns - gutter)],
            "anchor": y,
        }
        if index + columns >= len(panels):
            across["title"] = {"text": label(x_title), "standoff": 6}
        if linked and index:
            across["matches"] = "x"
        layout[f"xaxis{x[1:]}"] = GRID | across | panel.x_axis
        down = {"domain": [max(0.0, top - panel_px / inner_px), top], "anchor": x}
        layout[f"yaxis{y[1:]}"] = GRID | down | panel.y_axis
        place = {"xref": f"{x} domain", "yref": f"{y} domain"}
        heading = {"x": 0, "y": 1, "xanchor": "left", "yanchor": "bottom", "yshift": 3, "showarrow": False}
        titles.append(place | heading | {"text": label(panel.title), "font": {"size": 13}})
        for drawn in panel.traces:
            data.append({"xaxis": x, "yaxis": y, "showlegend": drawn["name"] not in named} | drawn)
            named.add(drawn["name"])
        for level in panel.levels:
            line = {"type": "line", "line": {"color": "#b00020", "width": 1, "dash": "dash"}}
            shapes.append(place | line | {"yref": y, "x0": 0, "x1": 1, "y0": level, "y1": level})
        for start, end in panel.spans:
            shade = {"type": "rect", "fillcolor": "rgba(230, 159, 0, 0.18)", "layer": "below"}
            edge = {"line": {"width": 1, "color": "#e69f00"}}
            shapes.append(place | shade | edge | {"xref": x, "x0": start, "x1": end, "y0": 0, "y1": 1})
    return Chart(title, {"data": data, "layout": layout | {"shapes": shapes, "annotations": titles}})


def _packed(values: ArrayLike) -> dict[str, str]:
    return {"dtype": "f8", "bdata": base64.b64encode(np.asarray(values, "<f8").tobytes()).decode()}
