"""Panels of what `dnn-kalman` learnt, each against its true value."""

from collections.abc import Sequence

import numpy as np

from fcs.laws.built_in.dnn_kalman import LEARNT, SIGNALS, SLOPES
from fcs.signals import LAW_PREFIX, lookup
from hil.reports import style, truth
from hil.reports.charts import Panel, Series
from hil.reports.digest import Digest
from hil.reports.panels import drawn, time_axis, with_pens
from hil.reports.sketch import Curve
from hil.reports.style import Pen
from plant_server.record.rows import Columns
from plant_server.scenario.plan import Plan

SHOWN = [lookup(LAW_PREFIX + name) for name in SIGNALS]
UNITS = dict(zip(SLOPES, ("1/s²", "1/s²", "rad/s²", "1/s", "1/s", *["ft/s²/rad"] * 2, "ft/s²"), strict=True))
BAND_POINTS = 400


def has_learnt(flight: Digest) -> bool:
    return all(signal in flight.curves for signal in SHOWN)


def panels(flights: Sequence[Digest], plans: Sequence[Plan], records: Sequence[Columns]) -> list[Panel]:
    """Return a panel for each learnt value. A single flight also gets a band of two standard deviations."""
    series: dict[str, list[Series]] = {name: [] for name in LEARNT}
    for (flight, pen), plan, columns in zip(with_pens(flights), plans, records, strict=True):
        if not has_learnt(flight):
            continue
        true = truth.curves(plan, columns)
        for name, value, deviation in zip(LEARNT, SHOWN[::2], SHOWN[1::2], strict=True):
            if len(flights) == 1:
                band = _band(columns, value.name, deviation.name)
                series[name].append(
                    Series("within 2 sd", *band, pen, shape="area", owner=flight.name, backdrop=True)
                )
            series[name] += drawn(flight.name, flight.curves[value], pen)
            true_pen = Pen(style.REFERENCE if len(flights) == 1 else pen.colour, "dash")
            series[name].append(Series("true", *true[name], true_pen, owner=flight.name))
    return [
        Panel(f"{name}, {UNITS[name]}" if name in UNITS else name, shown, time_axis(flights))
        for name, shown in series.items()
        if shown
    ]


def _band(columns: Columns, value: str, deviation: str) -> Curve:
    """Return the band's outline, along its top and back along its bottom.

    A few points suffice, since both signals change slowly.
    """
    rows = columns.rows[np.unique(np.linspace(0, len(columns) - 1, BAND_POINTS).astype(int))]
    rows = rows[np.isfinite(rows[value] + rows[deviation])]
    x, y, width = rows["tick"] / columns.rate_hz, rows[value], 2 * rows[deviation]
    return Curve(np.concatenate([x, x[::-1]]), np.concatenate([y + width, (y - width)[::-1]]))
