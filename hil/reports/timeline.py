"""Faults, misses, slips and events, marked in time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from fcs.tables import to_plain
from hil.reports import panels, style
from hil.reports.charts import Axis, Chart, Mark, Panel, Series
from hil.reports.digest import STRETCHES, Digest
from hil.reports.tables import Table
from plant_server.record.events import Change, Session
from plant_server.record.reading import Record
from plant_server.record.summary import Summary
from plant_server.scenario.overrides import describe
from plant_server.scenario.spec import Scenario

MOST_LISTED = 50
NOUNS = {"missed": "misses", "slipped": "slips"}


class Happening(NamedTuple):
    start_s: float
    end_s: float
    kind: str
    text: str


def happenings(run: Record, scenario: Scenario, end_s: float) -> list[Happening]:
    """The faults and retunes of the flight, its oscillations, and its events after the first session."""
    found = [
        Happening(one.at_s, one.at_s, "retune", describe(one.settings))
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
            found.append(Happening(fault.start_s, until, to_plain(fault)["kind"], text))
    for event in run.events:
        if isinstance(event, Change) and event.action != "command":
            continue  # it is marked above, as part of the scenario
        if event.tick or not isinstance(event, Session):
            at_s = event.tick / run.summary.rate_hz
            found.append(Happening(at_s, at_s, event.kind, event.text))
    if isinstance(run.summary, Summary):
        if branch := run.summary.branch:
            at_s = branch.tick / run.summary.rate_hz
            found.append(Happening(at_s, at_s, "branch", f"from {branch.parent}"))
        for one in run.summary.oscillations or ():
            found.append(
                Happening(one.start_s, one.end_s, "oscillation", f"{one.signal} at {one.frequency_hz:.3g} Hz")
            )
    return sorted(found)


def marks(flights: Sequence[Digest], happened: Sequence[list[Happening]]) -> list[Mark]:
    """Return the marks to draw on every panel.

    Anything that lasts to the end of its flight is marked only at its start.
    """
    shared: dict[tuple[float, float, str], dict[str, str]] = defaultdict(dict)
    for (flight, pen), found in zip(panels.with_pens(flights), happened, strict=True):
        for start_s, end_s, kind, _ in _distinct(found, flight.end_s):
            shared[start_s, end_s if end_s < flight.end_s else start_s, kind][flight.name] = pen.colour

    def colour(of_runs: dict[str, str]) -> str:
        return next(iter(of_runs.values())) if len(of_runs) == 1 < len(flights) else style.EVENT

    return [Mark(*key, list(runs), colour(runs)) for key, runs in sorted(shared.items())]


def chart(flights: Sequence[Digest], happened: Sequence[list[Happening]]) -> list[Chart]:
    """Return a chart with a lane for each kind of event, or no chart if nothing happened."""
    lanes: dict[float, str] = {}
    series = []
    for (flight, pen), found in zip(panels.with_pens(flights), happened, strict=True):
        points: dict[str, list[tuple[float, str]]] = defaultdict(list)
        for start_s, end_s, kind, text in _distinct(found, flight.end_s):
            points[kind] += [(at_s, f"{at_s:.10g} s: {text}") for at_s in (start_s, end_s, np.nan)]
        for kind, bins in flight.untimely.items():
            for first_s, last_s, count in bins:
                text = f"{count:,.0f} from {first_s:.10g} to {last_s:.10g} s"
                points[NOUNS[kind]] += [(at_s, text) for at_s in (first_s, last_s, np.nan)]
        for kind, lane in points.items():
            (x, texts), y = zip(*lane, strict=True), np.full(len(lane), len(lanes))
            series.append(
                Series(flight.name, x, y, style.Pen(pen.colour), marker="bar", weight=5, texts=texts)
            )
            lanes[len(lanes)] = kind
    if not lanes:
        return []
    panel = Panel(
        "when each kind happened",
        series,
        panels.time_axis(flights),
        Axis(range=(len(lanes) - 0.5, -0.5), ticks=lanes),
    )
    height_px = 10 + 22 * len(lanes)
    return [Chart("Faults, misses and events", [panel], panels.SECONDS, 1, zooms="page", height_px=height_px)]


def table(flights: Sequence[Digest], happened: Sequence[list[Happening]]) -> list[Table]:
    rows = [
        [flight.name, f"{mark.start_s:.10g}", f"{mark.end_s:.10g}", mark.kind, mark.text]
        for flight, found in zip(flights, happened, strict=True)
        for mark in found[:MOST_LISTED]
    ]
    total = sum(map(len, happened))
    title = "Faults and events" + (f": {len(rows)} of {total:,}" if len(rows) < total else "")
    return [Table(title, ["run", "from, s", "to, s", "kind", "details"], rows)] if rows else []


def untimely(flights: Sequence[Digest]) -> list[Table]:
    """Return a table of each flight's time bins with the most misses or slips."""
    rows, total = [], 0
    for flight in flights:
        for kind, bins in flight.untimely.items():
            worst = np.sort(np.argsort(-bins[:, 2], kind="stable")[: MOST_LISTED // 2])
            rows += [
                [flight.name, f"{first_s:.10g}", f"{last_s:.10g}", NOUNS[kind], f"{count:,.0f}"]
                for first_s, last_s, count in bins[worst]
            ]
            total += len(bins)
    title = "Misses and slips" + ": the worst stretches of each" * (len(rows) < total)
    return [Table(title, ["run", "from, s", "to, s", "kind", "ticks"], rows)] if rows else []


def changes(runs: dict[str, Record]) -> list[Table]:
    """Return a table of every change that was made in flight."""
    rows = [
        [name, f"{event.tick / run.summary.rate_hz:.10g}", event.action, describe(event.values)]
        for name, run in runs.items()
        for event in run.events
        if isinstance(event, Change)
    ]
    return [Table("Changes made in flight", ["run", "at, s", "change", "details"], rows)] if rows else []


def _distinct(found: list[Happening], end_s: float) -> Iterable[Happening]:
    """Keep only the first of any marks that would cover the same pixels."""
    per_s = STRETCHES / (end_s or 1)
    return {(m.kind, int(m.start_s * per_s), int(m.end_s * per_s)): m for m in reversed(found)}.values()
