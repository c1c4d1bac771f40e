"""Measured margins as a table, and as a page with Bode and Nichols plots."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fcs.signals import INPUTS, SIGNALS
from hil.design.measuring import LEAST_COHERENCE, Measurement, Response, refined
from hil.reports import charts, page, style
from hil.reports.charts import LOG, Axis, Chart, Panel, Series
from hil.reports.style import Pen
from hil.reports.tables import Table
from plant_server.vehicle.trim import Array

TITLES = {
    "gain_down": "lowest gain",
    "gain_up": "highest gain",
    "phase_deg": "phase, deg",
    "delay_s": "delay, s",
}


def table(measured: Measurement) -> Table:
    rows: list[list[object]] = [[title] for title in TITLES.values()]
    rows += [["disk"], ["disk: lowest gain"], ["disk: highest gain"], ["disk: phase, deg"]]
    for name, found in measured.margins.items():
        disk = measured.disks[name]
        pairs = [*found, disk[:2], *((value, math.nan) for value in disk[2:])]
        for row, (value, frequency) in zip(rows, pairs, strict=True):
            row += [
                value if 0 < value < math.inf else "no limit",
                None if math.isnan(frequency) else frequency,
            ]
    header = [title for name in INPUTS for title in (SIGNALS[name].label, "at rad/s")]
    return Table(f"Margins of {measured.law}", ["margin", *header], rows)


def write(path: Path, measured: Measurement) -> None:
    page.write(path, f"Margins of {measured.law}", _sections(measured))


def _sections(measured: Measurement) -> Iterator[page.Section]:
    yield page.Banner(measured.law, measured.measured, [*measured.reasons, *measured.notes], "MEASURED")
    if measured.margins:
        yield table(measured)
    if not measured.responses:
        return
    plots = [_plots(name, response, measured) for name, response in measured.responses.items()]
    bode = [panel for row in list(zip(*plots, strict=True))[:3] for panel in row]
    yield Chart("Bode plots of the loop at each actuator", bode, "frequency, rad/s", len(plots))
    nichols = [each[3] for each in plots]
    yield Chart("Nichols plots", nichols, "phase, deg", len(plots), zooms="panel", height_px=380)


def _plots(name: str, response: Response, measured: Measurement) -> list[Panel]:
    """Return four panels: gain, phase and coherence against frequency, then gain against phase."""
    (w, loop), label, (pen,) = refined(response), SIGNALS[name].label, style.pens_of([measured.law])
    gain, phase = 20 * np.log10(np.abs(loop)), np.degrees(np.unwrap(np.angle(loop)))
    phase -= 360 * np.round((phase[abs(gain).argmin()] + 180) / 360)  # so that the crossover is near -180
    shown = np.unique(np.geomspace(1, len(w), 4000).astype(int)) - 1
    w, gain, phase = w[shown], gain[shown], phase[shown]
    found = measured.margins.get(name, ())
    marked = [
        (title, one.frequency_rad_s)
        for title, one in zip(TITLES.values(), found, strict=False)
        if one.frequency_rad_s > 0
    ]
    marks_w = np.array([frequency for _, frequency in marked])
    texts = [f"{title}, at {frequency:.3g} rad/s" for title, frequency in marked]

    def drawn(x: Array, y: Array) -> list[Series]:
        marks = charts.points(
            "margins", np.interp(marks_w, w, x), np.interp(marks_w, w, y), style.REFERENCE, texts
        )
        return [Series(measured.law, x, y, pen), marks]

    coherence = [Series(measured.law, response.frequency_rad_s, response.coherence, pen)]
    critical = Series("critical point", [-180], [0], Pen(style.BAD), shape=None, marker="plus")
    return [
        Panel(f"{label}: gain, dB", drawn(w, gain), LOG, levels=[0]),
        Panel(f"{label}: phase, deg", drawn(w, phase), LOG, Axis(step=90), levels=[-180]),
        Panel(f"{label}: coherence", coherence, LOG, levels=[LEAST_COHERENCE]),
        Panel(
            f"{label}: gain, dB",
            [*drawn(phase, gain), critical],
            Axis(range=(-360, 0), step=45),
            Axis(range=(-40, 40)),
        ),
    ]
