"""The page of a campaign, or of several overlaid."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from hil.campaign.cases import EFFORT, PEAKS
from hil.campaign.results import Campaign
from hil.reports import charts, page, panels, style
from hil.reports.case_tables import FIGURES, draw_title, effect_title, failures, fly_alone, tables
from hil.reports.charts import Axis, Chart, Panel, Series
from hil.reports.sketch import Curve, sketch
from hil.reports.style import Pen

SPEED, ALTITUDE = PEAKS
POINTS = 4000  # of a curve of percentiles


def write(path: Path, campaigns: dict[str, Campaign]) -> None:
    """Write the page. `campaigns` is keyed by the name to show."""
    title = f"Campaign {next(iter(campaigns))}" if len(campaigns) == 1 else f"{len(campaigns)} campaigns"
    page.write(
        path, title, _sections({style.with_law(name, one.header.law): one for name, one in campaigns.items()})
    )


def _sections(campaigns: dict[str, Campaign]) -> Iterator[page.Section]:
    for name, campaign in campaigns.items():
        remarks = [f"{campaign['passed'].sum()} of {len(campaign.flown)} flights passed"]
        remarks += [] if campaign.complete else [page.INCOMPLETE]
        yield page.Banner(name, campaign.passed, remarks)
    flown = {name: campaign for name, campaign in campaigns.items() if campaign.flown}
    if flown:
        spreads = [_spread(flown, figure) for figure in FIGURES]
        yield Chart("Percentiles", spreads, "percent of flights", 3)
        speed = _cases(flown, SPEED, ALTITUDE)
        speed.x_axis = _axis(flown, SPEED)
        yield Chart("Every flight", [speed], FIGURES[SPEED], 1, height_px=300, zooms="panel")
        by_fuel = [_cases(flown, "fuel", figure) for figure in (SPEED, ALTITUDE, EFFORT)]
        yield Chart("By fuel level", by_fuel, "fuel level", 3)
    for name, campaign, pen in _with_pens(flown):
        prefix = f"{name}: " if len(campaigns) > 1 else ""
        yield from _drivers(campaign, pen, prefix)
        for table in (*tables(campaign), *failures(campaign)):
            yield table._replace(title=prefix + table.title)
        yield ": ".join(fly_alone(campaign)).replace("to", "To", 1)


def _drivers(campaign: Campaign, pen: Pen, prefix: str) -> Iterator[page.Section]:
    shown, most = [], max(map(len, campaign.drivers.values()), default=0)
    for effect, found in campaign.drivers.items():
        if found:
            names = {float(place): draw_title(driver.name) for place, driver in enumerate(found)}
            x = np.ravel([(0, driver.correlation, np.nan) for driver in found])
            texts = [f"{driver.name}: {driver.correlation:+.2f}" for driver in found for _ in range(3)]
            bars = Series("", x, np.repeat(list(names), 3), pen, weight=11, texts=texts)
            down = Axis(range=(most - 0.5, -0.5), ticks=names)
            shown.append(Panel(effect_title(effect), [bars], Axis(range=(-1, 1)), down))
    if shown:
        title = f"{prefix}What drives the errors and failures"
        yield Chart(title, shown, "rank correlation with the draw", zooms="panel", height_px=20 + 24 * most)
    else:
        yield f"{prefix}No draw correlates with the errors or failures beyond chance; fly more cases."


def _with_pens(campaigns: dict[str, Campaign]) -> Iterator[tuple[str, Campaign, Pen]]:
    pens = style.pens_of([campaign.header.law for campaign in campaigns.values()])
    return zip(campaigns, campaigns.values(), pens, strict=True)


def _axis(campaigns: dict[str, Campaign], figure: str) -> Axis:
    return charts.axis_for(np.concatenate([campaign[figure] for campaign in campaigns.values()]))


def _spread(campaigns: dict[str, Campaign], figure: str) -> Panel:
    panel = Panel(FIGURES[figure], y_axis=_axis(campaigns, figure))
    for name, campaign, pen in _with_pens(campaigns):
        values = np.sort(campaign[figure][~np.isnan(campaign[figure])])
        panel.series += panels.drawn(
            name, sketch(Curve(np.linspace(0, 100, len(values)), values), POINTS), pen
        )
    return panel


def _cases(campaigns: dict[str, Campaign], across: str, up: str) -> Panel:
    panel = Panel(FIGURES[up], y_axis=_axis(campaigns, up))
    for name, campaign, (colour, _) in _with_pens(campaigns):
        for passed in (True, False):
            if (chosen := campaign["passed"] == passed).any():
                cases, x, y = (campaign[column][chosen] for column in ("case", across, up))
                texts = [f"case {case}: {a:.4g}, {b:.4g}" for case, a, b in zip(cases, x, y, strict=True)]
                series = charts.points(name, x, y, colour, texts)
                failed_pen = Pen(style.BAD if len(campaigns) == 1 else colour)
                failed = replace(series, name=f"{name}, failed", marker="cross", pen=failed_pen, owner=name)
                panel.series.append(series if passed else failed)
    return panel
