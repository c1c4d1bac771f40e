"""Panels of one or several flights, with one colour for each flight."""

from collections.abc import Iterator, Sequence

import numpy as np

from fcs.signals import TIME, Signal
from hil.reports import signals, style
from hil.reports.charts import LOG, Axis, Panel, Series
from hil.reports.digest import LATENCY_EDGES_US, Digest
from hil.reports.sketch import Sketch
from hil.reports.style import Pen

SECONDS = TIME.title
ESTIMATE_OF = dict(zip(signals.STATES, signals.ESTIMATES, strict=True))
REFERENCE_OF = dict(zip(signals.TRACKED, signals.REFERENCES, strict=True))


def with_pens(flights: Sequence[Digest]) -> Iterator[tuple[Digest, Pen]]:
    return zip(flights, style.pens_of([flight.law for flight in flights]), strict=True)


def time_axis(flights: Sequence[Digest]) -> Axis:
    flown = [flight for flight in flights if flight.end_s] or flights
    return Axis(range=(min(flight.start_s for flight in flown), max(flight.end_s for flight in flown)))


def drawn(
    name: str, sketch: Sketch, pen: Pen, owner: str | None = None, *, sparse: bool = False
) -> list[Series]:
    """Return the series of a sketch: its line, its band, and a dot for each sample between two gaps."""
    x, y = sketch.line
    known = np.pad(np.isfinite(y), 1)
    alone = known[1:-1] & ~known[:-2] & ~known[2:]
    extras = [
        Series(name, *sketch.band, pen, shape="area", owner=owner),
        Series(name, x[alone], y[alone], pen, shape=None, marker="dot", owner=owner),
    ]
    return [Series(name, x, y, pen, owner=owner, sparse=sparse), *(one for one in extras if np.size(one.x))]


def over_time(
    flights: Sequence[Digest], shown: Sequence[Signal], *, estimates: bool = False, references: bool = True
) -> list[Panel]:
    """A panel for each signal that some flight has. Speed and altitude come with their references."""
    panels = []
    for signal in shown:
        under, own, over = list[Series](), list[Series](), list[Series]()
        for flight, pen in with_pens(flights):
            if signal not in flight.curves:
                continue
            own += drawn(flight.name, flight.curves[signal], pen, sparse=flight.thinned)
            if estimates and (estimate := flight.curves.get(ESTIMATE_OF[signal])):
                under += drawn(
                    "estimate", estimate, Pen(style.ESTIMATE, "dot"), flight.name, sparse=flight.thinned
                )
            if references and signal in REFERENCE_OF:
                reference = flight.curves[REFERENCE_OF[signal]]
                over += drawn("reference", reference, Pen(style.REFERENCE, "dash"), flight.name)
        if own:
            panels.append(Panel(signal.title, under + own + over, time_axis(flights)))
    return panels


def histograms(flights: Sequence[Digest]) -> list[Panel]:
    centres = np.sqrt(LATENCY_EDGES_US[:-1] * LATENCY_EDGES_US[1:])
    panels = []
    for signal in signals.TIMINGS:
        panel = Panel(f"ticks by {signal.label}", y_axis=LOG)
        for flight, pen in with_pens(flights):
            if signal in flight.latencies:
                counts, filled = flight.latencies[signal], np.flatnonzero(flight.latencies[signal])
                # A log axis has no zero to stand bars on, so each is a stem from just under one tick.
                y = np.ravel([(0.7, count, np.nan) for count in counts[filled]])
                texts = [
                    "{:,.0f} ticks from {:.3g} to {:.3g} us".format(
                        counts[at], *LATENCY_EDGES_US[at : at + 2]
                    )
                    for at in filled.repeat(3)
                ]
                panel.series.append(
                    Series(flight.name, centres[filled].repeat(3), y, pen, weight=2, texts=texts)
                )
        if panel.series:
            durations = np.concatenate([series.x for series in panel.series])
            panel.x_axis = Axis(log=True, range=(durations.min() / 1.3, durations.max() * 1.3))
            panels.append(panel)
    return panels
