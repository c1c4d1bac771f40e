"""One HTML file that opens offline. Text is escaped here and in tables.py; nothing else writes markup."""

import base64
import json
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from plotly.offline import get_plotlyjs

from fcs.errors import InputError
from hil.files import replacing, slug
from hil.reports import style
from hil.reports.charts import Axis, Chart, Panel, Series, legend
from hil.reports.tables import Table

REPORT = "report.html"
INCOMPLETE = "incomplete: it is still running, or was interrupted"
ASSETS = Path(__file__).with_name("assets")
HOW_TO_ZOOM = (
    "Drag across a panel to zoom, and double-click it to see everything again. "
    "Click a name in a legend to hide it on the whole page."
)
TIME_BAR = (
    '<form id="window" novalidate><label>From <input name="from" type="number" step="any"></label>'
    '<label>to <input name="to" type="number" step="any"> s</label>'
    '<button>Zoom</button><button type="reset">Show all</button><a href="#contents">Contents</a></form>'
)
BANDS = (
    "A shaded band runs from the least to the greatest value, where the page has no room for every sample."
)
DASH_ARRAYS = {"solid": "none", "dash": "6 4", "dot": "2 3", "dashdot": "7 3 2 3"}
MARKERS = {None: "", "dot": "●", "cross": "✕", "plus": "✚", "bar": ""}


class Banner(NamedTuple):
    name: str
    passed: bool
    remarks: Sequence[str]
    success: str = "PASS"


Section = str | Table | Chart | Banner


def checked(path: Path) -> Path:
    """Refuse a name that does not end in .html, so that a page cannot overwrite a file of the record."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the name must end in .html")
    return path


def write(path: Path, title: str, sections: Iterable[Section]) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(_document(title, list(sections)))


def _document(title: str, sections: list[Section]) -> Iterator[str]:
    anchors = _anchors(sections)
    charts = [section for section in sections if isinstance(section, Chart)]
    colours = f":root {{ --good: {style.GOOD}; --bad: {style.BAD}; --area: {style.AREA_OPACITY} }}"
    yield '<!doctype html><html lang="en"><head><meta charset="utf-8">'
    yield f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title>'
    yield f'<link rel="icon" href="data:,"><style>{colours}{_asset("page.css")}</style></head>'
    yield f"<body><h1>{escape(title)}</h1>"
    for index, section in enumerate(sections):
        if index == min(anchors, default=None):
            links = (
                f'<li><a href="#{anchor}">{escape(heading)}</a></li>' for anchor, heading in anchors.values()
            )
            yield f'<nav id="contents" aria-label="Contents"><ol>{"".join(links)}</ol></nav>'
        if charts and section is charts[0]:
            has_bands = any(
                s.shape == "area" and not s.backdrop for c in charts for p in c.panels for s in p.series
            )
            yield f'<p class="hint">{HOW_TO_ZOOM} {BANDS * has_bands}</p>'
            yield TIME_BAR * any(chart.zooms == "page" for chart in charts)
        if index in anchors:
            anchor, heading = anchors[index]
            yield f'<h2 id="{anchor}"><a href="#{anchor}">{escape(heading)}</a></h2>'
        yield _html(section) + "\n"
    if charts:
        yield f'<script>{get_plotlyjs()}</script><script type="module">{_asset("page.js")}</script>'
    yield "</body></html>"


def _asset(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")


def _anchors(sections: list[Section]) -> dict[int, tuple[str, str]]:
    """Map the index of each section that has a heading to a unique anchor and that heading."""
    found: dict[int, tuple[str, str]] = {}
    taken = {"", "contents", "window"}
    for index, section in enumerate(sections):
        if isinstance(section, Table | Chart):
            name = section.name if isinstance(section, Chart) and section.name else slug(section.title)
            taken.add(name := f"{name}-{index}" if name in taken else name)
            found[index] = name, section.title
    return found


def _html(section: Section) -> str:
    if isinstance(section, str):
        return f"<p>{escape(section)}</p>"
    if isinstance(section, Table):
        return section.html()
    if isinstance(section, Banner):
        kind, word = ("verdict passed", section.success) if section.passed else ("verdict", "FAIL")
        lines = "<br>".join(map(escape, [section.name, *section.remarks]))
        return f'<div class="{kind}"><b>{word}</b> {lines}</div>'
    figures = "".join(
        f'<figure aria-busy="true"><figcaption><span>{escape(panel.title)}</span>'
        f'<button aria-label="Save as SVG: {escape(panel.title)}">SVG</button>'
        "</figcaption><div></div></figure>"
        for panel in section.panels
    )
    data = json.dumps(_plain_chart(section), allow_nan=False).replace("<", "\\u003c")
    return (
        f'<section class="chart" style="--height: {section.height_px}px">'
        f'<div class="legend">{"".join(map(_legend_entry, legend(section)))}</div>'
        f'<div class="panels of-{section.columns}">{figures}</div>'
        f'<script type="application/json">{data}</script></section>'
    )


def _legend_entry(series: Series) -> str:
    colour, dash = series.pen
    look = 'stroke-width="10" opacity="0.25"' if series.shape == "area" else 'stroke-width="2"'
    line = f'<path d="M0 7H26" stroke="{colour}" {look} stroke-dasharray="{DASH_ARRAYS[dash]}"/>'
    marker = f'<text x="13" y="11" text-anchor="middle" fill="{colour}">{MARKERS[series.marker]}</text>'
    sample = f'<svg width="26" height="14" aria-hidden="true">{line * bool(series.shape)}{marker}</svg>'
    return f'<button aria-pressed="true">{sample}<span>{escape(series.name)}</span></button>'


def _plain_chart(chart: Chart) -> dict[str, Any]:
    """Return the chart as the JSON data that page.js reads."""

    def plain_axis(axis: Axis) -> dict[str, Any]:
        return axis._asdict() | {"ticks": axis.ticks and list(axis.ticks.items())}

    def plain_panel(panel: Panel) -> dict[str, Any]:
        series = [vars(one) | {"x": _packed(one.x), "y": _packed(one.y)} for one in panel.series]
        axes = {"x_axis": plain_axis(panel.x_axis), "y_axis": plain_axis(panel.y_axis)}
        return vars(panel) | axes | {"series": series}

    return vars(chart) | {
        "panels": list(map(plain_panel, chart.panels)),
        "marks": [mark._asdict() for mark in chart.marks],
        "legend": [series.name for series in legend(chart)],
    }


def _packed(values: Any) -> str:
    return base64.b64encode(np.asarray(values, "<f8").tobytes()).decode()
