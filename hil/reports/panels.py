"""Panels of one or several flights, a colour to each."""

from collections.abc import Iterator, Sequence
from itertools import cycle, product

import numpy as np

from fcs.signals import Signal
from hil.reports import signals
from hil.reports.charts import LOG_AXIS, Panel, trace
from hil.reports.digest import LATENCY_EDGES_US, Digest
from hil.reports.page import COLOURS

TIME = "time, s"
ESTIMATE_OF = dict(zip(signals.STATES, signals.ESTIMATES, strict=True))
REFERENCE_OF = dict(zip(signals.TRACKED, signals.REFERENCES, strict=True))


def styles() -> Iterator[tuple[str, str]]:
    """Colour and dash."""
    return cycle((colour, dash) for dash, colour in product(("solid", "dashdot", "longdash"), COLOURS))


def over_time(
    flights: Sequence[Digest], shown: Sequence[Signal], *, estimates: bool = False, references: bool = True
) -> list[Panel]:
    """A panel for each signal that some flight has. Speed and altitude come with their references."""
    panels = []
    for signal in shown:
        panel = Panel(signal.title, y_axis={"exponentformat": "none"} if signal in REFERENCE_OF else {})
        for flight, (colour, dash) in zip(flights, styles(), strict=False):
            if signal not in flight.curves:
                continue
            curve = flight.curves[signal]
            mode = "lines" if len(curve.x) > 1 else "markers"
            panel.traces.append(trace(flight.name, *curve, colour, dash, mode=mode))
            if estimates and (estimate := flight.curves.get(ESTIMATE_OF[signal])):
                name, tint = (
                    ("estimate", COLOURS[1]) if len(flights) == 1 else (f"{flight.name} estimate", colour)
                )
                panel.traces.insert(0, trace(name, *estimate, tint, "dot"))  # under the truth
            if references and signal in REFERENCE_OF:
                panel.traces.append(trace("reference", *flight.curves[REFERENCE_OF[signal]], "#222", "dash"))
        if panel.traces:
            panels.append(panel)
    return panels


def histograms(flights: Sequence[Digest]) -> list[Panel]:
    centres = np.sqrt(LATENCY_EDGES_US[:-1] * LATENCY_EDGES_US[1:])
    panels = []
    for signal in signals.TIMINGS:
        panel = Panel(f"ticks by {signal.title}", x_axis=LOG_AXIS, y_axis=LOG_AXIS)
        for flight, (colour, dash) in zip(flights, styles(), strict=False):
            if signal in flight.latencies:
                filled = flight.latencies[signal] > 0
                # A log axis has no zero to stand bars on, so each is a stem from just under one tick.
                x = np.repeat(centres[filled], 3)
                y = np.ravel([(0.7, count, np.nan) for count in flight.latencies[signal][filled]])
                stems = {"line": {"color": colour, "width": 3, "dash": dash}, "opacity": 0.7}
                panel.traces.append(trace(flight.name, x, y, colour, dash, **stems))
        if panel.traces:
            panels.append(panel)
    return panels
