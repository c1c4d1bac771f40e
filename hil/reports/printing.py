"""Draws a chart with Matplotlib, at the size at which a journal prints it."""

import math
import textwrap
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from fcs.errors import InputError
from hil.files import replacing
from hil.reports import style
from hil.reports.charts import Chart, Panel, Series, legend

WIDTHS_MM = {"column": 88.0, "page": 181.0}  # of a two-column journal
PANEL_MM, MM_PER_INCH = 30, 25.4
KEY_MM, LETTER_MM = 12, 1.6  # in a legend
MOST_DOTS = 1000  # more would merge
TEXT_POINTS, LINE_POINTS = 8, 0.9
LINE_STYLES: dict[style.Dash, Any] = {"solid": "-", "dash": "--", "dot": ":", "dashdot": "-."}
MARKERS = {None: "", "dot": ".", "cross": "x", "plus": "+", "bar": "|"}
SETTINGS: Any = {
    "font.size": TEXT_POINTS,
    "xtick.labelsize": TEXT_POINTS - 1,
    "ytick.labelsize": TEXT_POINTS - 1,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 6),
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "hil",
    "agg.path.chunksize": 10_000,
}
# Dates are left out, so that the same figure always gives the same file.
FORMATS: dict[str, dict[str, None]] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
DOTS_PER_INCH = 600


def format_of(path: Path) -> str:
    if (kind := path.suffix.lower().removeprefix(".")) not in FORMATS:
        raise InputError(f"{path}: the name must end in one of {', '.join(f'.{one}' for one in FORMATS)}")
    return kind


def save(drawn: Figure, path: Path) -> None:
    kind = format_of(path)
    with replacing(path) as draft, matplotlib.rc_context(SETTINGS):
        drawn.savefig(draft, format=kind, dpi=DOTS_PER_INCH, metadata=FORMATS[kind])


def figure(chart: Chart, width_mm: float) -> Figure:
    """Draw the chart without its title, which belongs in the caption."""
    rows, entries = math.ceil(len(chart.panels) / chart.columns), legend(chart)
    names = [textwrap.fill(entry.name, round((width_mm - KEY_MM) / LETTER_MM)) for entry in entries]
    across = max(1, int(width_mm / (KEY_MM + LETTER_MM * max(map(len, names), default=0))))
    lines = math.ceil(sum(name.count("\n") + 1 for name in names) / across)
    lines += math.ceil(sum(bool(panel.keys) for panel in chart.panels) / chart.columns)
    height_mm = rows * PANEL_MM * max(1, chart.height_px / 190) + 9 + 4.5 * lines
    with matplotlib.rc_context(SETTINGS):
        drawn = Figure((width_mm / MM_PER_INCH, height_mm / MM_PER_INCH), layout="constrained")
        artists: dict[int, Artist] = {}
        for index, panel in enumerate(chart.panels):
            axes = drawn.add_subplot(rows, chart.columns, index + 1, sharex=drawn.axes[0] if index else None)
            artists |= {id(series): _draw(axes, series) for series in panel.series}
            _label(axes, panel)
            if index + chart.columns >= len(chart.panels):
                axes.set_xlabel(chart.x_title, parse_math=False)
            else:
                axes.tick_params(labelbottom=False)
        drawn.align_ylabels()
        if entries:
            handles = [artists[id(entry)] for entry in entries]
            key = drawn.legend(
                handles, names, loc="outside upper center", ncols=across, frameon=False, borderaxespad=0
            )
            for text in key.get_texts():
                text.set_parse_math(False)
    return drawn


def _draw(axes: Axes, series: Series) -> Artist:
    (colour, dash), x, y = series.pen, np.asarray(series.x, float), np.asarray(series.y, float)
    if series.shape == "area":
        parts = np.split(np.column_stack([x, y]), np.flatnonzero(np.isnan(y)))
        outlines = [part[~np.isnan(part[:, 1])] for part in parts if len(part) > 1]
        face = to_rgba(colour, style.AREA_OPACITY)
        return axes.add_collection(
            PolyCollection(outlines, facecolor=face, edgecolor=colour, linewidth=LINE_POINTS)
        )
    if series.sparse and len(x) <= MOST_DOTS:
        series = replace(series, shape=None, marker="dot")
    line_style = LINE_STYLES[dash] if series.shape else ""
    look: dict[str, Any] = {
        "linestyle": line_style,
        "marker": MARKERS[series.marker],
        "markersize": 3,
        "label": series.name,
    }
    return axes.plot(x, y, color=colour, linewidth=LINE_POINTS * series.weight, **look)[0]


def _label(axes: Axes, panel: Panel) -> None:
    axes.set_ylabel(textwrap.fill(panel.title, 18), parse_math=False)
    axes.grid(color="#e6eaee", linewidth=0.5)
    axes.set_axisbelow(True)
    if panel.keys:
        pens = [
            Line2D([], [], color=colour, linestyle=LINE_STYLES[dash], linewidth=LINE_POINTS)
            for colour, dash in panel.keys.values()
        ]
        place: dict[str, Any] = {
            "loc": "lower right",
            "bbox_to_anchor": (1, 1),
            "borderaxespad": 0,
            "borderpad": 0.2,
        }
        axes.legend(pens, panel.keys, ncols=2, frameon=False, fontsize=TEXT_POINTS - 1, **place)
    for level in panel.levels:
        axes.axhline(level, color=style.BAD, linewidth=0.7, linestyle="--")
    if panel.y_axis.log:
        axes.set_yscale("log")
    else:
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axes.autoscale_view()
    if panel.x_axis.range:
        left, right = panel.x_axis.range
        axes.set_xlim(left - 0.015 * (right - left), right)  # so that the frame hides no early transient
