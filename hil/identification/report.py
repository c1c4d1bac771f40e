"""The figures and page of an identification."""

from typing import Any

import numpy as np

from fcs.signals import SIGNALS, STATES, TIME
from hil.identification import assess, coverage, trust
from hil.identification.learn import Learned
from hil.identification.records import RIGID, Stretch
from hil.reports import charts, style
from hil.reports.charts import Chart, Panel, Series
from hil.reports.page import Banner, Section
from hil.reports.style import Pen
from hil.reports.tables import Table
from plant_server.vehicle.dynamics import Dynamics
from plant_server.vehicle.spec import Vehicle
from plant_server.vehicle.trim import Array

SECONDS_SHOWN = 8
POINTS_SHOWN = 2000


def evaluate(
    learned: Learned, training: list[Stretch], held_out: list[Stretch], truth: Vehicle | None
) -> tuple[dict[str, Any], list[Section]]:
    """Return the figures for JSON, and the sections of the report."""
    files = {record.path: record for record in (*training, *held_out)}
    caveats = learned.caveats + [
        f"{path}: {note}." for path, record in files.items() for note in record.notes
    ]
    caveats += [
        f"{path} has no fuel column, so its fuel is taken as {record.points[0, -1]:g}."
        for path, record in files.items()
        if not record.has_fuel
    ]
    reasons = list(trust.doubts(learned.fit_rms, learned.held_out_rms, learned.slopes, learned.table_errors))
    figures: dict[str, Any] = {
        "fit_rms": learned.fit_rms,
        "held_out_rms": learned.held_out_rms,
        "slopes": {name: slope._asdict() for name, slope in learned.slopes.items()},
        "reasons": reasons,
        "caveats": caveats,
        "tables": learned.table_errors,
    }
    what = "the held-out records" if held_out else "every fifth second, which was held out"
    unseen = "" if learned.held_out_rms is None else f", and {learned.held_out_rms:.2f} on {what}"
    sections: list[Section] = [
        Banner("the learned vehicle", not reasons, reasons),
        f"The error left is {learned.fit_rms:.2f} times the noise in training{unseen}; "
        "near 1 is a perfect fit.",
        Table(
            "Main slopes, as means over the records",
            ["", "slope", "standard error"],
            [[name, *slope] for name, slope in learned.slopes.items()],
        ),
        *(
            f"The frozen {name} network fits its table to {error:.2%} of its range."
            for name, error in learned.table_errors.items()
        ),
        *caveats,
        coverage.ranges(coverage.smoothed(training)),
    ]
    linear, rates = assess.linear_model(training), Dynamics(learned.vehicle, 0).derivatives
    for title, records in (("training", training), ("held-out", held_out)):
        if not records:
            continue
        true = assess.windows(records)
        predicted = {"learned": assess.predict(rates, true), "linear": assess.predict(linear, true)}
        ours, baseline = (assess.final_error(one, true)[:RIGID].tolist() for one in predicted.values())
        errors = list(zip(STATES, ours, baseline, strict=False))
        figures[title.replace("-", "_")] = {name: {"learned": a, "linear": b} for name, a, b in errors}
        sections += [
            Table(
                f"RMS error of one-second predictions, {title} records",
                ["state", "learned", "linear model", "ratio"],
                [[SIGNALS[name].title, a, b, b / a if a else None] for name, a, b in errors],
            ),
            _prediction_chart(f"One-second predictions, {title} records", true, predicted),
        ]
    if truth:
        points = true[::20].reshape(-1, true.shape[2])
        figures["truth"], more = _against_truth(
            learned.vehicle, truth, points, "held-out" if held_out else "training"
        )
        figures["truth"]["slopes"] = trust.slopes_of(truth, coverage.smoothed(training))
        sections += more
    return figures, sections


def _prediction_chart(title: str, true: Array, predicted: dict[str, Array]) -> Section:
    curves = {"record": true[::2]} | predicted
    panels, pens = [], (Pen(style.NEUTRAL), Pen(style.BLUE, "dot"), Pen(style.VERMILION, "dot"))
    for index, state in enumerate(STATES[:RIGID]):
        panel = Panel(SIGNALS[state].title)
        for (name, flown), pen in zip(curves.items(), pens, strict=True):
            shown = flown[::5, :SECONDS_SHOWN, index].T
            time_s = np.arange(len(shown))[:, None] + np.linspace(0, assess.HORIZON_S, shown.shape[1])
            broken = np.column_stack([shown, np.full(len(shown), np.nan)])  # each second starts afresh
            panel.series.append(
                Series(name, np.column_stack([time_s, time_s[:, -1]]).ravel(), broken.ravel(), pen)
            )
        panels.append(panel)
    return Chart(title, panels, TIME.title)


def _against_truth(
    learned: Vehicle, truth: Vehicle, points: Array, kind: str
) -> tuple[dict[str, Any], list[Section]]:
    compared = assess.against_truth(learned, truth, points)
    middle = np.median(points, axis=0)
    poles = {
        name: assess.unstable_pole(vehicle, middle)
        for name, vehicle in (("true", truth), ("learned", learned))
    }
    panels, shown = [], slice(None, None, max(1, len(points) // POINTS_SHOWN))
    for name, (true, ours) in compared.items():
        ends = [true.min(), true.max()]
        dots = charts.points("learned", true[shown], ours[shown], style.BLUE)
        panels.append(Panel(name, [dots, Series("exact", ends, ends, Pen(style.REFERENCE))]))
    rows = [[name, f"{one.error(50):.3%}", f"{one.error():.3%}"] for name, one in compared.items()]
    return {"errors": {name: one.error() for name, one in compared.items()}, "unstable_pole_rad_s": poles}, [
        Table(
            f"Error against the true vehicle, as a share of each range, {kind} records",
            ["", "median", "worst"],
            rows,
        ),
        Table("Unstable pole at the records' median speed and altitude", ["", "rad/s"], list(poles.items())),
        Chart("Each coefficient against the truth", panels, "true value", 3, zooms="panel"),
    ]
