"""`hil plot` and `hil.plot`: names the runs, draws them and saves the figure."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from fcs.errors import InputError
from hil.reports import plots, printing, style
from plant_server.record.reading import Record


def plot(
    records: Sequence[Record],
    signals: Sequence[str],
    window_s: tuple[float | None, float | None],
    width: str | float,
    labels: Sequence[str],
    out: Path | None,
) -> Figure:
    if out:
        printing.format_of(out)
    if labels and not len(set(labels)) == len(labels) == len(records):
        raise InputError(f"labels: expected a different one for each of the {len(records)} runs")
    drawn = plots.plot(list(zip(labels or _names(records), records, strict=True)), signals, *window_s, width)
    if out:
        printing.save(drawn, out)
    return drawn


def _names(records: Sequence[Record]) -> list[str]:
    """Label each run with its folder and law, adding a number where two labels would be equal."""
    names = [style.with_law(record.name, record.law) for record in records]
    return [f"{name}, run {index + 1}" if names.count(name) > 1 else name for index, name in enumerate(names)]
