"""The page of a sweep."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hil.campaign.cases import EFFORT, PEAKS
from hil.campaign.results import Sweep, requirement_column
from hil.reports import charts, page, panels
from hil.reports.case_tables import FIGURES, effect_title, failures, fly_alone, headline, tables
from plant_server.scenario.overrides import describe

MOST_LINES = 12  # beyond this, the cases are points of one colour
FAILED = {"color": "#b00020", "symbol": "x", "size": 10}


def write(path: Path, name: str, sweep: Sweep) -> None:
    page.write(path, f"Sweep {name}", _sections(name, sweep))


def _sections(name: str, sweep: Sweep) -> Iterator[page.Section]:
    remarks = [headline(sweep), *([] if sweep.complete else [page.INCOMPLETE])]
    yield page.Verdict(name, sweep.passed, remarks, "FOUND" if sweep.header.bisection else "PASS")
    if not sweep.flown:
        return
    keys = sweep.header.inputs
    if len(keys) == 2:
        yield _map(sweep, *keys)
    figures = [*PEAKS, EFFORT, *(requirement_column(tally.name, "margin") for tally in sweep.tallies())]
    for key in keys:
        yield charts.grid(f"By {key}", [_against(sweep, key, figure) for figure in figures], key, 3)
    yield from tables(sweep)
    yield from failures(sweep)
    yield ": ".join(fly_alone(sweep)).replace("to", "To", 1)


def _positions(sweep: Sweep, key: str, *, evenly: bool = False) -> tuple[Any, dict[str, Any]]:
    """Each case's place along an axis, and that axis. Values that are not numbers keep their given order."""
    values = sweep[key]
    if values.dtype.kind in "if" and np.isfinite(values).all() and not evenly:
        return values.astype(float), {}
    places = {value: place for place, value in enumerate(dict.fromkeys(values.tolist()))}
    axis = {"tickvals": list(places.values()), "ticktext": [page.label(str(value)[:30]) for value in places]}
    return np.array([places[value] for value in values.tolist()], float), axis | {"zeroline": False}


def _hover(sweep: Sweep, chosen: Any) -> list[str]:
    return [
        page.label(f"case {sweep.flown[i].case}: {describe(sweep.values(sweep.flown[i]))}") for i in chosen
    ]


def _map(sweep: Sweep, across: str, up: str) -> page.Chart:
    (x, x_axis), (y, y_axis) = _positions(sweep, across, evenly=True), _positions(sweep, up, evenly=True)
    panel = charts.Panel(up, x_axis=x_axis, y_axis=y_axis)
    for title, marker in (("passed", {"color": "#007a58", "size": 11}), ("failed", FAILED)):
        chosen = np.flatnonzero(sweep["passed"] == (title == "passed"))
        look = {"mode": "markers", "marker": marker, "text": _hover(sweep, chosen), "hoverinfo": "text"}
        panel.traces.append(charts.trace(title, x[chosen], y[chosen], "", "solid", **look))
    return charts.grid("Where it passes", [panel], across, 1, panel_px=300)


def _against(sweep: Sweep, key: str, figure: str) -> charts.Panel:
    """A line for each combination of the other keys."""
    (x, x_axis), y = _positions(sweep, key), sweep[figure]
    panel = charts.Panel(effect_title(figure), x_axis=x_axis)
    panel.y_axis = charts.axis_for(y) if figure in FIGURES else {}
    lines: dict[str, list[int]] = defaultdict(list)
    for index in np.argsort(x, kind="stable").tolist():
        others = {name: value for name, value in sweep.values(sweep.flown[index]).items() if name != key}
        lines[describe(others) or "cases"].append(index)
    mode = "lines+markers" if len(lines) <= MOST_LINES and not x_axis else "markers"
    drawn = lines if len(lines) <= MOST_LINES else {"cases": list(range(len(x)))}
    for (title, chosen), style in zip(drawn.items(), panels.styles(), strict=False):
        panel.traces.append(
            charts.trace(title, x[chosen], y[chosen], *style, mode=mode, text=_hover(sweep, chosen))
        )
    failed = np.flatnonzero(~sweep["passed"])
    look = {"mode": "markers", "marker": FAILED, "text": _hover(sweep, failed)}
    panel.traces.append(charts.trace("failed", x[failed], y[failed], "", "solid", **look))
    return panel
