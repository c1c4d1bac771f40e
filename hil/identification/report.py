"""The figures and page of an identification."""

from typing import Any

import numpy as np

from fcs.signals import STATES
from hil.identification import assess, coverage
from hil.identification.learn import Learned
from hil.identification.records import RIGID, Record
from hil.reports import charts
from hil.reports.page import COLOURS, Section
from hil.reports.tables import Table
from plant_server.vehicle.dynamics import Dynamics
from plant_server.vehicle.spec import Vehicle
from plant_server.vehicle.trim import Array

SECONDS_SHOWN = 8
POINTS_SHOWN = 2000


def evaluate(
    learned: Learned, training: list[Record], held_out: list[Record], truth: Vehicle | None
) -> tuple[dict[str, Any], list[Section]]:
    """Figures for programs, and sections for people."""
    caveats = learned.caveats + [
        f"{record.path} has no fuel column, so its fuel is taken as {record.assumed_fuel:g}. A wrong level "
        "fits just as well and gives wrong coefficients; set it with --fuel."
        for record in (*training, *held_out)
        if record.assumed_fuel is not None
    ]
    figures: dict[str, Any] = {
        "fit_rms": learned.fit_rms,
        "caveats": caveats,
        "tables": learned.table_errors,
    }
    sections: list[Section] = [
        f"The error left in training is {learned.fit_rms:.2f} times the noise; near 1 is a perfect fit.",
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
            sections.append(
                "No held-out records were given, so nothing here shows how well the model generalises."
            )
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
                [[name, a, b, b / a if a else None] for name, a, b in errors],
            ),
            _prediction_chart(f"One-second predictions, {title} records", true, predicted),
        ]
    if truth:
        points = true[::20].reshape(-1, true.shape[2])
        figures["truth"], more = _against_truth(
            learned.vehicle, truth, points, "held-out" if held_out else "training"
        )
        sections += more
    return figures, sections


def _prediction_chart(title: str, true: Array, predicted: dict[str, Array]) -> Section:
    curves = {"record": true[::2]} | predicted
    panels = []
    for index, state in enumerate(STATES[:RIGID]):
        panel = charts.Panel(state, y_axis={"exponentformat": "none"})
        for (name, flown), colour, dash in zip(
            curves.items(), ("#999999", *COLOURS), ("solid", "dot", "dot"), strict=False
        ):
            shown = flown[::5, :SECONDS_SHOWN, index].T
            time_s = np.arange(len(shown))[:, None] + np.linspace(0, assess.HORIZON_S, shown.shape[1])
            broken = np.column_stack([shown, np.full(len(shown), np.nan)])  # each second starts afresh
            panel.traces.append(
                charts.trace(
                    name, np.column_stack([time_s, time_s[:, -1]]).ravel(), broken.ravel(), colour, dash
                )
            )
        panels.append(panel)
    return charts.grid(title, panels, "time, s")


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
        dots = charts.trace("learned", true[shown], ours[shown], COLOURS[0], mode="markers")
        panels.append(charts.Panel(name, [dots, charts.trace("exact", ends, ends, COLOURS[1])]))
    rows = [[name, f"{one.error(50):.3%}", f"{one.error():.3%}"] for name, one in compared.items()]
    return {"errors": {name: one.error() for name, one in compared.items()}, "unstable_pole_rad_s": poles}, [
        Table(
            f"Error against the true vehicle, as a share of each range, {kind} records",
            ["", "median", "worst"],
            rows,
        ),
        Table("Unstable pole at the records' median speed and altitude", ["", "rad/s"], list(poles.items())),
        charts.grid("Each coefficient against the truth", panels, "true value", 3, linked=False),
    ]
