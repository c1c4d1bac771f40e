"""Panels of what `dnn-kalman` learnt, each against its true value."""

from collections.abc import Sequence

import numpy as np

from fcs.laws.built_in.dnn_kalman import LEARNT, SIGNALS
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
TITLES = {
    "pitch_by_alpha": "pitch acceleration by alpha, 1/s²",
    "pitch_by_elevator": "pitch acceleration by elevator, 1/s²",
    "pitch_by_phi": "pitch acceleration by phi, rad/s²",
    "gamma_by_alpha": "flight-path rate by alpha, 1/s",
    "gamma_by_elevator": "flight-path rate by elevator, 1/s",
    "speed_by_alpha": "acceleration by alpha, ft/s²/rad",
    "speed_by_elevator": "acceleration by elevator, ft/s²/rad",
    "speed_by_phi": "acceleration by phi, ft/s²",
    "delay_s": "delay around the loop, s",
    "gamma_bias_rad": "bias of the flight-path angle, rad",
    "alpha_bias_rad": "change in the bias of alpha, rad",
    "pitch_rate_bias_rad_s": "bias of the gyro, rad/s",
    **{f"gyro_by_eta{mode}_rate": f"gyro's slope on mode {mode}, rad" for mode in (1, 2, 3)},
    "gyro_lag_s": "lag of the gyro, s",
}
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
            series[name] += drawn(flight.name, flight.curves[value], pen, sparse=flight.thinned)
            true_pen = Pen(style.REFERENCE if len(flights) == 1 else pen.colour, "dash")
            series[name].append(Series("true", *true[name], true_pen, owner=flight.name))
    return [Panel(TITLES[name], shown, time_axis(flights)) for name, shown in series.items() if shown]


def _band(columns: Columns, value: str, deviation: str) -> Curve:
    """Return the band's outline, along its top and back along its bottom.

    A few points suffice, since both signals change slowly.
    """
    rows = columns.rows[np.unique(np.linspace(0, len(columns) - 1, BAND_POINTS).astype(int))]
    rows = rows[np.isfinite(rows[value] + rows[deviation])]
    x, y, width = rows["tick"] / columns.rate_hz, rows[value], 2 * rows[deviation]
    return Curve(np.concatenate([x, x[::-1]]), np.concatenate([y + width, (y - width)[::-1]]))
