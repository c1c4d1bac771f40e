"""Panels of what `dnn-kalman` learnt, each against its true value."""

from collections.abc import Sequence

import numpy as np

from fcs.laws.built_in.dnn_kalman import LEARNT, SIGNALS, SLOPES
from fcs.signals import LAW_PREFIX, lookup
from hil.reports import truth
from hil.reports.charts import Panel, trace
from hil.reports.decimation import Curve
from hil.reports.digest import Digest
from hil.reports.panels import styles
from plant_server.record.rows import Columns
from plant_server.scenario.plan import Plan

SHOWN = [lookup(LAW_PREFIX + name) for name in SIGNALS]
UNITS = dict(zip(SLOPES, ("1/s²", "1/s²", "rad/s²", "1/s", "1/s", *["ft/s²/rad"] * 2, "ft/s²"), strict=True))
BAND = {"mode": "none", "fill": "toself", "fillcolor": "rgba(0, 114, 178, 0.15)", "hoverinfo": "skip"}


def has_learnt(flight: Digest) -> bool:
    return all(signal in flight.curves for signal in SHOWN)


def panels(flights: Sequence[Digest], plans: Sequence[Plan], records: Sequence[Columns]) -> list[Panel]:
    """One flight alone has a band of two standard deviations. The axes fit the values, not the band."""
    drawn = {name: Panel(f"{name}, {UNITS[name]}" if name in UNITS else name) for name in LEARNT}
    spans: dict[str, list[float]] = {name: [] for name in LEARNT}
    for flight, plan, columns, (colour, dash) in zip(flights, plans, records, styles(), strict=False):
        if not has_learnt(flight):
            continue
        true = truth.curves(plan, columns)
        for name, value, deviation in zip(LEARNT, SHOWN[::2], SHOWN[1::2], strict=True):
            learnt, traces = flight.curves[value], drawn[name].traces
            if len(flights) == 1:
                traces.append(trace("within 2 sd", *_band(learnt, flight.curves[deviation]), colour, **BAND))
                traces += [trace("learnt", *learnt, colour), trace("true", *true[name], "#222", "dash")]
            else:
                traces.append(trace(flight.name, *learnt, colour, dash))
                traces.append(trace(f"{flight.name} true", *true[name], colour, "dot"))
            spans[name] += [end(curve.y) for curve in (learnt, true[name]) for end in (np.nanmin, np.nanmax)]
    for name, ends in spans.items():
        if ends and (room := 0.15 * (max(ends) - min(ends))):
            drawn[name].y_axis = {"range": [float(min(ends) - room), float(max(ends) + room)]}
    return [panel for panel in drawn.values() if panel.traces]


def _band(value: Curve, deviation: Curve) -> Curve:
    """The outline: along its top, and back along its bottom."""
    (x, y), known = (part[np.isfinite(value.y)] for part in value), np.isfinite(deviation.y)
    width = 2 * np.interp(x, deviation.x[known], deviation.y[known])
    return Curve(np.concatenate([x, x[::-1]]), np.concatenate([y + width, (y - width)[::-1]]))
