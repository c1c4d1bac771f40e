"""A table of results, for the terminal or a page."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]

    def show(self, *, stderr: bool = False) -> None:
        table = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False)
        for index, name in enumerate(self.header):
            is_text = not index or all(isinstance(row[index], str) for row in self.rows)
            table.add_column(Text(name), justify="left" if is_text else "right", overflow="fold")
        for row in self.rows:
            table.add_row(*(Text(cell(value)) for value in row))
        console = Console(stderr=stderr)
        console.width = console.width if console.is_terminal else 160
        console.print(Text(self.title, style="bold"), table, sep="\n")

    def html(self) -> str:
        def line(tag: str, values: Sequence[object]) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell(value))}</{tag}>" for value in values) + "</tr>"

        body = line("th", self.header) + "".join(line("td", row) for row in self.rows)
        return f"<h2>{escape(self.title)}</h2><table>{body}</table>"


def cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.3g}"
    return str(value)
