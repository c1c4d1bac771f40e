"""A table of results, for the terminal or a page."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text


class Judged(NamedTuple):
    """A cell that a page shows as good or bad."""

    good: bool | None  # None if that cannot be told
    word: str
    detail: str = ""
    link: tuple[str, str] | None = None  # the name of a chart on the page, and the link's text

    def __str__(self) -> str:
        return f"{self.word}: {self.detail}" if self.detail else self.word


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def show(self, *, stderr: bool = False) -> None:
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False)
        for index, name in enumerate(self.header):
            is_text = not index or all(isinstance(row[index], str | Judged) for row in self.rows)
            table.add_column(Text(name), justify="left" if is_text else "right", overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(cell(value)) for value in row))
        console = Console(stderr=stderr)
        console.width = console.width if console.is_terminal else 160
        console.print(Text(self.title, style="bold"), table, sep="\n")

    def html(self) -> str:
        head = "".join(f"<th>{escape(title)}</th>" for title in self.header)
        body = "".join(f"<tr>{''.join(map(_html_cell, row))}</tr>" for row in self.rows)
        return f'<div class="table"><table><tr>{head}</tr>{body}</table></div>'


def _html_cell(value: object) -> str:
    if not isinstance(value, Judged):
        return f"<td>{escape(cell(value))}</td>"
    kind, sign = {True: ("good", "✓"), False: ("bad", "✗"), None: ("", "?")}[value.good]
    detail = f": {escape(value.detail)}" if value.detail else ""
    link = f' <a href="#{escape(value.link[0])}">{escape(value.link[1])}</a>' if value.link else ""
    return f'<td class="{kind}"><b>{sign}&nbsp;{escape(value.word)}</b>{detail}{link}</td>'


def cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
    return str(value)
