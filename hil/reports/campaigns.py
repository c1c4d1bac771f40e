"""The page of a campaign, or of several overlaid."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hil.campaign.cases import EFFORT, PEAKS
from hil.campaign.dispersion import FACTOR
from hil.campaign.drivers import MOST as MOST_DRIVERS
from hil.campaign.results import Campaign
from hil.reports import charts, page, panels
from hil.reports.case_tables import FIGURES, effect_title, failures, fly_alone, tables
from hil.reports.decimation import Curve, decimate
from hil.reports.digest import BUCKETS

SPEED, ALTITUDE = PEAKS


def write(path: Path, campaigns: dict[str, Campaign]) -> None:
    """`campaigns` by the name to show."""
    title = f"Campaign {next(iter(campaigns))}" if len(campaigns) == 1 else f"{len(campaigns)} campaigns"
    page.write(path, title, _sections(campaigns))


def _sections(campaigns: dict[str, Campaign]) -> Iterator[page.Section]:
    for name, campaign in campaigns.items():
        remarks = [
            f"{campaign['passed'].sum()} of {len(campaign.flown)} flights passed, "
            f"with law {campaign.header.law}"
        ]
        remarks += [] if campaign.complete else [page.INCOMPLETE]
        yield page.Verdict(name, campaign.passed, remarks)
    flown = {name: campaign for name, campaign in campaigns.items() if campaign.flown}
    if flown:
        spreads = [_spread(flown, figure) for figure in FIGURES]
        yield charts.grid("Percentiles", spreads, "percent of flights", 3)
        speed = _cases(flown, SPEED, ALTITUDE)
        speed.x_axis = _axis(flown, SPEED)
        yield charts.grid("Every flight", [speed], FIGURES[SPEED], 1, panel_px=300)
        by_fuel = [_cases(flown, "fuel", figure) for figure in (SPEED, ALTITUDE, EFFORT)]
        yield charts.grid("By fuel level", by_fuel, "fuel", 3)
    for name, campaign in flown.items():
        prefix = f"{name}: " if len(campaigns) > 1 else ""
        yield from _drivers(campaign, prefix)
        for table in (*tables(campaign), *failures(campaign)):
            yield table._replace(title=prefix + table.title)
        yield ": ".join(fly_alone(campaign)).replace("to", "To", 1)


def _drivers(campaign: Campaign, prefix: str) -> Iterator[page.Section]:
    shown = []
    for effect, found in campaign.drivers.items():
        if found:
            names = [page.label(driver.name.removeprefix(FACTOR)) for driver in found]
            bars = {"type": "bar", "orientation": "h", "y": names, "showlegend": False, "name": ""}
            bars |= {"x": [driver.correlation for driver in found], "marker": {"color": page.COLOURS[0]}}
            down = {"type": "category", "range": [MOST_DRIVERS - 0.5, -0.5]}
            shown.append(charts.Panel(effect_title(effect), [bars], {"range": [-1, 1]}, down))
    if shown:
        title = f"{prefix}What drives the errors and failures"
        yield charts.grid(title, shown, "rank correlation with the draw", linked=False, gutter=0.2)
    else:
        yield f"{prefix}No draw goes with the errors or failures more than chance would; fly more cases."


def _axis(campaigns: dict[str, Campaign], figure: str) -> dict[str, Any]:
    return charts.axis_for(np.concatenate([campaign[figure] for campaign in campaigns.values()]))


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
