"""Faults, misses, slips and events, marked in time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fcs.tables import to_plain
from hil.reports import charts, panels
from hil.reports.digest import BUCKETS, Digest
from hil.reports.page import Chart, label
from hil.reports.tables import Table
from plant_server.record.events import Change, Session
from plant_server.record.reading import Record
from plant_server.record.summary import Summary
from plant_server.scenario.overrides import describe
from plant_server.scenario.spec import Scenario

MOST_SHADED, MOST_LISTED = 16, 50


class Mark(NamedTuple):
    start_s: float
    end_s: float
    kind: str
    text: str


def marks(run: Record, scenario: Scenario, end_s: float) -> list[Mark]:
    """The faults and retunes of the flight, its oscillations, and its events after the first session."""
    found = [
        Mark(one.at_s, one.at_s, "retune", describe(one.settings))
        for one in scenario.retunes
        if one.at_s < end_s
    ]
    for fault in scenario.faults:
        if fault.start_s < end_s:
            settings = {
                key: value for key, value in to_plain(fault).items() if key not in ("start_s", "kind")
            }
            text = ", ".join(f"{key} = {value}" for key, value in settings.items())
            until = min(end_s, fault.start_s + (fault.duration_s or end_s))
            found.append(Mark(fault.start_s, until, to_plain(fault)["kind"], text))
    for event in run.events:
        if isinstance(event, Change) and event.action != "command":
            continue  # it is marked above, as part of the scenario
        if event.tick or not isinstance(event, Session):
            at_s = event.tick / run.summary.rate_hz
            found.append(Mark(at_s, at_s, event.kind, event.text))
    if isinstance(run.summary, Summary):
        for one in run.summary.oscillations or ():
            found.append(
                Mark(one.start_s, one.end_s, "oscillation", f"{one.signal} at {one.frequency_hz:.3g} Hz")
            )
    return sorted(found)


def shading(found: Iterable[Mark], end_s: float) -> list[tuple[float, float]]:
    """A mark that lasts to the end is shown by its start. Too many are left to the timeline."""
    spans = {(mark.start_s, mark.end_s if mark.end_s < end_s else mark.start_s) for mark in found}
    spans.discard((0, 0))
    return sorted(spans) if len(spans) <= MOST_SHADED else []


def chart(flights: Sequence[Digest], marked: Sequence[list[Mark]]) -> list[Chart]:
    """A lane for each kind, or no chart if nothing happened."""
    lanes: list[str] = []
    panel = charts.Panel("", x_axis={"range": [0, max(flight.end_s for flight in flights)]})
    for flight, found, (colour, _) in zip(flights, marked, panels.styles(), strict=False):
        points: dict[str, list[tuple[float, str]]] = defaultdict(list)
        for mark in _distinct(found, flight.end_s):
            points[mark.kind] += [(mark.start_s, mark.text), (mark.end_s, mark.text), (np.nan, "")]
        for kind, (times, counts) in flight.untimely.items():
            for at_s, count in zip(times, counts, strict=True):
                points[kind] += [(at_s, f"{count:,.0f} {kind} from here"), (np.nan, "")]
        for kind, lane in points.items():
            x, texts = zip(*lane, strict=True)
            look = {
                "mode": "lines+markers",
                "line": {"color": colour, "width": 7},
                "marker": {"symbol": "line-ns-open", "size": 12, "color": colour},
                "text": [label(text) for text in texts],
                "hoverinfo": "x+text",
                "cliponaxis": False,
            }
            panel.traces.append(
                charts.trace(flight.name, x, np.full(len(x), len(lanes)), colour, "solid", **look)
            )
            lanes.append(label(kind))
    if not lanes:
        return []
    panel.y_axis = {"tickvals": list(range(len(lanes))), "ticktext": lanes, "zeroline": False}
    panel.y_axis["range"] = [len(lanes) - 0.5, -0.5]
    return [charts.grid("Faults, misses and events", [panel], panels.TIME, 1, panel_px=30 + 22 * len(lanes))]


def table(flights: Sequence[Digest], marked: Sequence[list[Mark]]) -> list[Table]:
    rows = [
        [flight.name, f"{mark.start_s:.10g}", f"{mark.end_s:.10g}", mark.kind, mark.text]
        for flight, found in zip(flights, marked, strict=True)
        for mark in found[:MOST_LISTED]
    ]
    total = sum(map(len, marked))
    title = "Faults and events" + (f": {len(rows)} of {total:,}" if len(rows) < total else "")
    return [Table(title, ["run", "from, s", "to, s", "kind", "details"], rows)] if rows else []


def changes(runs: dict[str, Record]) -> list[Table]:
    """Every one that was made in flight."""
    rows = [
        [name, f"{event.tick / run.summary.rate_hz:.10g}", event.action, describe(event.values)]
        for name, run in runs.items()
        for event in run.events
        if isinstance(event, Change)
    ]
    return [Table("Changes made in flight", ["run", "at, s", "change", "details"], rows)] if rows else []


def _distinct(found: list[Mark], end_s: float) -> Iterable[Mark]:
    """Of marks that would cover the same pixels, the first."""
    per_s = BUCKETS / (end_s or 1)
    return {(m.kind, int(m.start_s * per_s), int(m.end_s * per_s)): m for m in reversed(found)}.values()
