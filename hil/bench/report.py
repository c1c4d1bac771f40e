"""The page of a benchmark: its tables, and each latency distribution out to its worst tick."""

from itertools import cycle, product
from pathlib import Path

from fcs.signals import SIGNALS, TIMINGS
from hil.bench.results import Results, advice, tables
from hil.reports import charts, page

PERCENTILES = {1: "0", 2: "50", 10: "90", 100: "99", 1000: "99.9", 10_000: "99.99", 100_000: "99.999"}
DASHES = ("solid", "dash", "dot", "dashdot", "longdash", "longdashdot")


def write(path: Path, results: Results, saved: Results | None) -> None:
    across = {"type": "log", "tickvals": list(PERCENTILES), "ticktext": list(PERCENTILES.values())}
    panels = []
    for key in TIMINGS:
        panel = charts.Panel(SIGNALS[key].title, x_axis=across, y_axis=charts.LOG_AXIS)
        for measured, (dash, colour) in zip(results.cases, cycle(product(DASHES, page.COLOURS))):
            curve = measured.curves[key]
            rarity, duration_us = [1 / share for share, _ in curve], [value for _, value in curve]
            panel.traces.append(charts.trace(measured.case.title(), rarity, duration_us, colour, dash))
        panels.append(panel)
    machine = ", ".join(f"{name} {value}" for name, value in results.machine.items())
    method = "Round trips run from the scheduled release, so a stall counts in them."
    distributions = charts.grid("Distributions", panels, "percentile", 1, panel_px=300)
    page.write(
        path,
        "Latency benchmark",
        [f"{machine}. {method}", advice(results), distributions, *tables(results, saved)],
    )
