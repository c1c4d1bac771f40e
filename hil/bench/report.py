"""The page of a benchmark: its tables, and each latency distribution out to its worst tick."""

from pathlib import Path

from fcs.signals import SIGNALS, TIMINGS
from hil.bench.results import Results, advice, tables
from hil.reports import page, style
from hil.reports.charts import LOG, Axis, Chart, Panel, Series
from hil.reports.tables import cell

PERCENTILES = {1 / (1 - percent / 100): f"{percent:g}" for percent in (0, 50, 90, 99, 99.9, 99.99, 99.999)}


def write(path: Path, results: Results, saved: Results | None) -> None:
    panels = []
    for key in TIMINGS:
        panel = Panel(SIGNALS[key].title, x_axis=Axis(log=True, ticks=PERCENTILES), y_axis=LOG)
        for measured, pen in zip(results.cases, style.pens(), strict=False):
            curve = measured.curves[key]
            rarity, duration_us = [1 / share for share, _ in curve], [value for _, value in curve]
            texts = [f"p{_percentile(share)}: {cell(value)} us" for share, value in curve]
            panel.series.append(Series(measured.case.title(), rarity, duration_us, pen, texts=texts))
        panels.append(panel)
    machine = ", ".join(f"{name} {value}" for name, value in results.machine.items())
    method = "Round trips run from the scheduled release, so a stall counts in them."
    distributions = Chart("Distributions", panels, "percentile", 1, height_px=300)
    page.write(
        path,
        "Latency benchmark",
        [f"{machine}. {method}", advice(results), distributions, *tables(results, saved)],
    )


def _percentile(share_above: float) -> str:
    """Format a percentile, keeping two significant digits of the share above it."""
    return f"{100 - float(f'{100 * share_above:.2g}'):.10g}"
