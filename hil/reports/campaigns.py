"""The page of a campaign, or of several overlaid."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hil.campaign.folder import EFFORT, TRACKING, Campaign
from hil.reports import charts, page, panels
from hil.reports.campaign_tables import tables
from hil.reports.decimation import Curve, decimate
from hil.reports.digest import BUCKETS
from hil.reports.tables import Table

TITLES = ("peak speed error, ft/s", "peak altitude error, ft", "final speed error, ft/s")
FIGURES = dict(
    zip((*TRACKING, EFFORT), (*TITLES, "final altitude error, ft", "RMS elevator rate, deg/s"), strict=True)
)
SPEED, ALTITUDE = TRACKING[:2]
MOST_LISTED = 50


def write(path: Path, campaigns: dict[str, Campaign]) -> None:
    """`campaigns` by the name to show."""
    title = f"Campaign {next(iter(campaigns))}" if len(campaigns) == 1 else f"{len(campaigns)} campaigns"
    page.write(path, title, _sections(campaigns))


def _sections(campaigns: dict[str, Campaign]) -> Iterator[page.Section]:
    for name, campaign in campaigns.items():
        summary = campaign.summary
        remarks = ["{passed} of {runs} flights passed, with law {law}".format(**summary)]
        remarks += [] if summary["complete"] else ["incomplete: it is still running, or was interrupted"]
        yield page.Verdict(name, summary["complete"] and summary["passed"] == summary["runs"], remarks)
    flown = {name: campaign for name, campaign in campaigns.items() if campaign.outcomes}
    if flown:
        spreads = [_spread(flown, figure) for figure in FIGURES]
        yield charts.grid("Percentiles", spreads, "percent of flights", 3)
        speed = _cases(flown, SPEED, ALTITUDE)
        speed.x_axis = _axis(flown, SPEED)
        yield charts.grid("Every flight", [speed], FIGURES[SPEED], 1, panel_px=300)
        by_fuel = [_cases(flown, "fuel", figure) for figure in (SPEED, ALTITUDE, EFFORT)]
        yield charts.grid("By fuel level", by_fuel, "fuel", 3)
    for name, campaign in flown.items():
        for table in (*tables(campaign), *_failures(campaign)):
            yield table._replace(title=f"{name}: {table.title}") if len(campaigns) > 1 else table
        yield f"To fly a case alone: hil run {campaign.scenario(0).parent.parent}/CASE/scenario.toml"


def _axis(campaigns: dict[str, Campaign], figure: str) -> dict[str, Any]:
    """Logarithmic where the values span two decades, as they do once a flight is lost."""
    values = np.concatenate([campaign[figure] for campaign in campaigns.values()])
    positive = values[values > 0]
    return charts.LOG_AXIS if len(positive) and positive.max() > 100 * positive.min() else {}


def _spread(campaigns: dict[str, Campaign], figure: str) -> charts.Panel:
    panel = charts.Panel(FIGURES[figure], y_axis=_axis(campaigns, figure))
    for (name, campaign), style in zip(campaigns.items(), panels.styles(), strict=False):
        values = np.sort(campaign[figure][~np.isnan(campaign[figure])])
        curve = decimate(Curve(np.linspace(0, 100, len(values)), values), BUCKETS)
        panel.traces.append(
            charts.trace(name, *curve, *style, mode="lines" if len(values) > 1 else "markers")
        )
    return panel


def _cases(campaigns: dict[str, Campaign], across: str, up: str) -> charts.Panel:
    panel = charts.Panel(FIGURES[up], y_axis=_axis(campaigns, up))
    for (name, campaign), (colour, _) in zip(campaigns.items(), panels.styles(), strict=False):
        for passed, title, symbol in ((True, name, "circle"), (False, f"{name}, failed", "x")):
            if (chosen := campaign["passed"] == passed).any():
                edge = {"color": "#b00020", "width": 0 if passed else 1.5}
                marker = {"color": colour, "symbol": symbol, "size": 6 if passed else 9, "line": edge}
                look = {"mode": "markers", "marker": marker}
                cases = [f"case {case}" for case in campaign["case"][chosen]]
                x, y = campaign[across][chosen], campaign[up][chosen]
                panel.traces.append(charts.trace(title, x, y, colour, "solid", text=cases, **look))
    return panel


def _failures(campaign: Campaign) -> Iterator[Table]:
    shown = ["case", "fuel", "reasons"]
    rows = [[outcome.get(key) for key in shown] for outcome in campaign.outcomes if not outcome["passed"]]
    if rows:
        cut = f", the first {MOST_LISTED}" if len(rows) > MOST_LISTED else ""
        yield Table(f"Failed flights: {len(rows):,}{cut}", shown, rows[:MOST_LISTED])
