"""One HTML file that opens offline. Text is escaped here; nothing else writes markup."""

from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from plotly.io import to_html
from plotly.offline import get_plotlyjs

from fcs.errors import InputError
from hil.files import replacing
from hil.reports.tables import Table

REPORT = "report.html"
INCOMPLETE = "incomplete: it is still running, or was interrupted"
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#7a5195",
    "#555555",
    "#8c564b",
    "#b5b500",
)
# Named one by one, since Plotly's default buttons include one that uploads the chart.
CHART_OPTIONS = {"displaylogo": False, "modeBarButtons": [["zoom2d", "pan2d", "resetScale2d", "toImage"]]}
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2530 }
body { max-width: 1180px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.6em; overflow-wrap: anywhere } h2 { font-size: 1.1em; margin: 1.8em 0 .4em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .9em; text-align: left; vertical-align: top; border-bottom: 1px solid #dde2e8 }
th { border-bottom: 2px solid #9aa5b1 }
td, p, .verdict { overflow-wrap: break-word }
.verdict { margin: .5em 0; padding: .5em .9em; border-left: 5px solid #b00020; background: #fdf0f2 }
.verdict.passed { border-color: #007a58; background: #edf8f4 }
"""


class Chart(NamedTuple):
    title: str
    figure: dict[str, Any]  # in Plotly's schema


class Verdict(NamedTuple):
    name: str
    passed: bool
    remarks: Sequence[str]
    success: str = "PASS"


Section = str | Table | Chart | Verdict


def checked(path: Path) -> Path:
    """A page replaces the file of its name, so that must not be one of a record's."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the name must end in .html")
    return path


def label(text: str) -> str:
    """Plotly reads some HTML in names and titles."""
    return escape(text, quote=False).encode(errors="replace").decode()


def write(path: Path, title: str, sections: Iterable[Section]) -> None:
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><link rel="icon" href="data:,">'
    head += f"<style>{STYLE}</style><script>{get_plotlyjs()}</script>"
    body = f"<h1>{escape(title)}</h1>" + "\n".join(map(_html, sections))
    with replacing(path) as draft:
        draft.write_text(
            f'<!doctype html><html lang="en"><head>{head}</head><body>{body}</body></html>',
            "utf-8",
            "replace",
        )


def _html(section: Section) -> str:
    if isinstance(section, str):
        return f"<p>{escape(section)}</p>"
    if isinstance(section, Table):
        return section.html()
    if isinstance(section, Verdict):
        style, word = ("verdict passed", section.success) if section.passed else ("verdict", "FAIL")
        lines = "<br>".join(map(escape, [section.name, *section.remarks]))
        return f'<div class="{style}"><b>{word}</b> {lines}</div>'
    height = f"{section.figure['layout']['height']}px"
    options = {"include_plotlyjs": False, "full_html": False, "validate": False, "default_height": height}
    return f"<h2>{escape(section.title)}</h2>{to_html(section.figure, CHART_OPTIONS, **options)}"
