"""The page of a sweep."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hil.campaign.cases import EFFORT, PEAKS
from hil.campaign.results import Sweep, requirement_column
from hil.reports import charts, page, style
from hil.reports.case_tables import FIGURES, effect_title, failures, fly_alone, headline, tables
from hil.reports.charts import Axis, Chart, Panel, Series
from plant_server.scenario.overrides import describe

MOST_LINES = 12  # beyond this, the cases are points of one colour


def write(path: Path, name: str, sweep: Sweep) -> None:
    page.write(path, f"Sweep {name}", _sections(name, sweep))


def _sections(name: str, sweep: Sweep) -> Iterator[page.Section]:
    remarks = [headline(sweep), *([] if sweep.complete else [page.INCOMPLETE])]
    yield page.Banner(name, sweep.passed, remarks, "FOUND" if sweep.header.bisection else "PASS")
    if not sweep.flown:
        return
    keys = sweep.header.inputs
    if len(keys) == 2:
        yield _map(sweep, *keys)
    figures = [*PEAKS, EFFORT, *(requirement_column(tally.name, "margin") for tally in sweep.tallies())]
    for key in keys:
        yield Chart(f"By {key}", [_against(sweep, key, figure) for figure in figures], key, 3)
    yield from tables(sweep)
    yield from failures(sweep)
    yield ": ".join(fly_alone(sweep)).replace("to", "To", 1)


def _positions(sweep: Sweep, key: str, *, evenly: bool = False) -> tuple[Any, Axis]:
    """Each case's place along an axis, and that axis. Values that are not numbers keep their given order."""
    values = sweep[key]
    if values.dtype.kind in "if" and np.isfinite(values).all() and not evenly:
        return values.astype(float), Axis()
    places = {value: place for place, value in enumerate(dict.fromkeys(values.tolist()))}
    axis = Axis(ticks={place: str(value)[:30] for value, place in places.items()})
    return np.array([places[value] for value in values.tolist()], float), axis


def _cases(
    sweep: Sweep, name: str, chosen: Any, x: Any, y: Any, colour: str, *, values: bool = True
) -> Series:
    texts = [
        f"case {sweep.flown[i].case}: {describe(sweep.values(sweep.flown[i]))}"
        + f" gives {y[i]:.4g}" * values
        for i in chosen
    ]
    return charts.points(name, x[chosen], y[chosen], colour, texts)


def _failed(sweep: Sweep, x: Any, y: Any, *, values: bool = True) -> list[Series]:
    chosen = np.flatnonzero(~sweep["passed"])
    return [replace(_cases(sweep, "failed", chosen, x, y, style.BAD, values=values), marker="cross")] * bool(
        len(chosen)
    )


def _map(sweep: Sweep, across: str, up: str) -> Chart:
    (x, x_axis), (y, y_axis) = _positions(sweep, across, evenly=True), _positions(sweep, up, evenly=True)
    passed = _cases(sweep, "passed", np.flatnonzero(sweep["passed"]), x, y, style.GOOD, values=False)
    panel = Panel(up, [passed, *_failed(sweep, x, y, values=False)], x_axis, y_axis)
    return Chart("Where it passes", [panel], across, 1, zooms="panel", height_px=300)


def _against(sweep: Sweep, key: str, figure: str) -> Panel:
    """A line for each combination of the other keys."""
    (x, x_axis), y = _positions(sweep, key), sweep[figure]
    panel = Panel(effect_title(figure), [], x_axis, charts.axis_for(y) if figure in FIGURES else Axis())
    lines: dict[str, list[int]] = defaultdict(list)
    for index in np.argsort(x, kind="stable").tolist():
        others = {name: value for name, value in sweep.values(sweep.flown[index]).items() if name != key}
        lines[describe(others) or "cases"].append(index)
    joined = len(lines) <= MOST_LINES and not x_axis.ticks
    drawn = lines if len(lines) <= MOST_LINES else {"cases": list(range(len(x)))}
    laws = [
        sweep.values(sweep.flown[chosen[0]]).get("controller.law", sweep.header.law)
        for chosen in drawn.values()
    ]
    for (title, chosen), pen in zip(drawn.items(), style.pens_of(laws), strict=True):
        series = _cases(sweep, title, chosen, x, y, pen.colour)
        panel.series.append(replace(series, pen=pen, shape="line") if joined else series)
    panel.series += _failed(sweep, x, y)
    return panel
