"""The page of one run, or of several overlaid."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from fcs.signals import is_law_signal
from hil.reports import digest, learning, page, panels, signals, style, timeline
from hil.reports.charts import LOG, Chart, Panel
from hil.reports.digest import Digest
from hil.reports.tables import Judged, Table
from plant_server.record.reading import Record
from plant_server.record.rows import Columns
from plant_server.record.summary import Summary
from plant_server.scenario.plan import Plan
from plant_server.verdict import limits, wording


def write(path: Path, runs: dict[str, Record]) -> None:
    """Write the page. `runs` is keyed by the name to show."""
    title = f"Run {next(iter(runs))}" if len(runs) == 1 else f"{len(runs)} runs"
    page.write(path, title, _sections({style.with_law(name, run.law): run for name, run in runs.items()}))


def _sections(runs: dict[str, Record]) -> Iterator[page.Section]:
    plans = [run.plan() for run in runs.values()]
    flights = [
        digest.for_page(digest.Source(name, run.law, run.columns, plan.scenario.record.every), len(runs))
        for (name, run), plan in zip(runs.items(), plans, strict=True)
    ]
    happened = [
        timeline.happenings(run, plan.scenario, flight.end_s)
        for run, plan, flight in zip(runs.values(), plans, flights, strict=True)
    ]
    for name, run in runs.items():
        yield page.Banner(name, run.summary.passed, run.summary.reasons)
    for (name, run), plan, flight in zip(runs.items(), plans, flights, strict=True):
        if notes := " ".join(_notes(run, plan, flight)):
            yield f"{name}: {notes}"
    yield from _judged_by(runs, plans)
    yield from _requirements(runs)
    yield from _figures(runs)
    yield from timeline.chart(flights, happened)
    marks = timeline.marks(flights, happened)
    for title, columns, shown in _groups(flights, plans, [run.columns for run in runs.values()]):
        if shown:
            yield Chart(title, shown, panels.SECONDS, columns, zooms="page", marks=marks)
    if latencies := panels.histograms(flights):
        yield Chart("Latency histograms", latencies, "duration, us", 3, zooms="panel")
    yield from timeline.changes(runs)
    yield from timeline.table(flights, happened)
    yield from timeline.untimely(flights)


def _groups(
    flights: Sequence[Digest], plans: list[Plan], records: list[Columns]
) -> Iterator[tuple[str, int, list[Panel]]]:
    alone = len(flights) == 1
    yield "Tracking", 2, panels.over_time(flights, signals.TRACKED + signals.TRACKING_ERRORS)
    yield "What the network learnt", 3, learning.panels(flights, plans, records)
    yield "States", 3, panels.over_time(flights, signals.ATTITUDE, estimates=alone)
    yield "Flexible modes", 2, panels.over_time(flights, signals.FLEXIBLE, estimates=alone)
    actuators = panels.over_time(flights, signals.ACTUATORS + signals.ACTUATOR_RATES + signals.COMMANDS)
    ends = _actuator_limits(plans)
    yield "Actuators and their limits", 2, [replace(p, levels=ends.get(p.title, ())) for p in actuators]
    yield "Identification error", 3, panels.over_time(flights, signals.IDENTIFICATION)
    yield "Inverted weights", 2, panels.over_time(flights, signals.WEIGHTS)
    others = [flight for flight in flights if not learning.has_learnt(flight)]
    own = dict.fromkeys(signal for flight in others for signal in flight.curves if is_law_signal(signal.name))
    yield "The law's own signals", 3, panels.over_time(flights, list(own))
    timings = panels.over_time(flights, signals.TIMINGS)
    yield "Latency", 3, [replace(panel, y_axis=LOG) for panel in timings]


def _actuator_limits(plans: list[Plan]) -> dict[str, list[float]]:
    """Return the actuator limits of every vehicle flown, keyed by panel title."""
    levels: dict[str, list[float]] = {}
    for actuators in {plan.vehicle.actuators for plan in plans}:
        ranges = [*zip(*actuators.limits(), strict=True), *((-r, r) for r in actuators.rate_limits())]
        for signal, ends in zip(signals.ACTUATORS + signals.ACTUATOR_RATES, ranges, strict=True):
            levels.setdefault(signal.title, []).extend(
                float(e * signal.scale) for e in ends if abs(e) < float("inf")
            )
    return levels


def _judged_by(runs: dict[str, Record], plans: list[Plan]) -> Iterator[Table]:
    """Yield the table of the verdict's limits, with a row for each limit and a column for each run."""
    finished = {
        name: (run, plan)
        for (name, run), plan in zip(runs.items(), plans, strict=True)
        if isinstance(run.summary, Summary)
    }
    rows: dict[tuple[str, str], dict[str, Judged]] = {}
    for name, (run, plan) in finished.items():
        summary = run.figures
        unbroken = (
            (True, "met")
            if summary.ticks == plan.scenario.ticks
            else (None, "not broken before the flight ended")
        )
        for check in (limits.envelope(plan, summary), *limits.checks(plan.scenario, summary)):
            good, word = (False, "broken") if check.reasons else unbroken
            rows.setdefault((check.what, check.limit), {})[name] = Judged(good, word, check.found)
    if rows:
        order = [what for what, _ in rows]
        table = [
            [*key, *map(rows[key].get, finished)] for key in sorted(rows, key=lambda key: order.index(key[0]))
        ]
        yield Table("Limits of the verdict", ["", "limit", *finished], table)


def _requirements(runs: dict[str, Record]) -> Iterator[Table]:
    for name, run in runs.items():
        if isinstance(run.summary, Summary) and run.summary.requirements:
            rows = [
                [
                    one.name,
                    Judged(True, "met") if one.passed else Judged(False, "failed", one.note or ""),
                    f"{one.signal}: {one.limit}",
                    None if one.worst is None else f"{one.worst:.6g} {one.unit}",
                    None if one.at_s is None else f"{one.at_s:.10g} s",
                    None if one.margin is None else f"{one.margin:.3g} {one.unit}",
                ]
                for one in run.summary.requirements
            ]
            title = "Requirements" if len(runs) == 1 else f"Requirements of {name}"
            yield Table(title, ["requirement", "result", "limit", "worst", "at", "margin"], rows)


def _figures(runs: dict[str, Record]) -> Iterator[Table]:
    """Yield a table of the lines that `hil run` prints, with a column for each run."""
    described = [_lines(run) for run in runs.values()]
    titles = dict.fromkeys(title for lines in described for title in lines)
    if titles:
        yield Table("Summary", ["", *runs], [[t, *(lines.get(t) for lines in described)] for t in titles])


def _lines(run: Record) -> dict[str, str]:
    lines = wording.describe(run.summary)
    if "trajectory" in lines:
        lines["trajectory"] = lines["trajectory"][:16]
    return lines


def _notes(run: Record, plan: Plan, flight: Digest) -> Iterator[str]:
    if not len(run.columns):
        yield "No tick was recorded."
        return
    if not run.summary.complete:
        yield f"The record is incomplete; it ends at {flight.end_s:.10g} s."
    if (every := plan.scenario.record.every) > 1:
        yield (
            f"The record is thinned to 1 tick in {every:,}, plus the irregular ones. Curves can miss peaks "
            "and show fast motion as slow, and histograms overstate the irregular ticks."
        )
    if signals.ESTIMATES[0] not in flight.curves:
        yield "The law gave no estimates or weights."
    if not flight.latencies:
        yield "No latency was measured."
