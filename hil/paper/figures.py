"""The content of Figures 1 to 14."""

from collections.abc import Iterator

import numpy as np

from hil.files import slug
from hil.paper.experiments import BASELINE, INJECTED, INJECTION, LAWS, Results
from hil.paper.measures import OPENING_S, STEADY_S
from hil.reports import charts, page, signals, style
from hil.reports.charts import LOG, Chart, Panel
from hil.reports.digest import Digest
from hil.reports.panels import SECONDS, over_time


def identification(results: Results) -> Iterator[page.Section]:
    case = np.arange(len(results.inputs))
    phi, elevator = np.transpose(results.inputs)
    titles = [*(signal.title for signal in signals.ACTUATORS), "time to leave the envelope, s"]
    inputs = [
        Panel(title, [charts.points("", case, values, style.NEUTRAL)])
        for title, values in zip(titles, (phi, np.degrees(elevator), results.flown_s), strict=True)
    ]
    yield Chart("Figure 1. The constant inputs", inputs, "run", 3, name="figure-1")
    yield "Inputs are uniform over the actuators' ranges, and held until the vehicle leaves its envelope."
    pairs = zip(results.final_rms.items(), style.pens_of(list(results.final_rms)), strict=True)
    finals = [charts.points(law, case, rms, pen.colour) for (law, rms), pen in pairs]
    errors = Panel("RMS error over the 11 states", finals, y_axis=LOG, levels=[1])
    yield Chart(
        "Figure 2. The final identification errors", [errors], "run", 1, height_px=300, name="figure-2"
    )
    settings = ", ".join(f"{key} = {value:g}" for key, value in INJECTION.items())
    under = sum(rms < 1 for rms in results.final_rms[INJECTED])
    yield (
        "The dashed line is the paper's bound. "
        f"Not in the paper: {INJECTED} ({settings}) ends under 1 in {under} of {len(phi)} runs."
    )
    held = f"phi {results.example_input[0]:g}, elevator {np.degrees(results.example_input[1]):g} deg"
    yield f"Figures 3 to 6 hold the paper's example input, within the actuators' limits: {held}."
    for law, flown in results.example.items():
        yield from _identified(
            "Figures 3 to 6", f"{law} under the example input", flown.whole, tracking=False
        )


def tracking(results: Results) -> Iterator[page.Section]:
    for law in LAWS:
        flown = results.tracking[law]
        yield page.Banner(f"{law} on the manoeuvre", flown.measures.passed, flown.measures.reasons)
        inputs = over_time([flown.whole], signals.ACTUATORS)
        yield Chart(f"Figure 7. {law}: inputs", inputs, SECONDS, name=f"figure-7-{law}")
        yield from _identified("Figures 8 to 10", f"{law} in control", flown.whole, tracking=True)
        if flown.whole.end_s > OPENING_S:
            opening = over_time([flown.opening], signals.IDENTIFICATION[:5])
            title = f"Figures 8 to 10. {law}: the first {OPENING_S:g} s"
            yield Chart(title, opening, SECONDS, 3, name=f"figures-8-to-10-opening-{law}")
        weights = over_time([flown.whole], signals.WEIGHTS)
        yield Chart(f"Figure 11. {law}: inverted weights", weights, SECONDS, name=f"figure-11-{law}")


def comparison(results: Results) -> Iterator[page.Section]:
    flights = [results.tracking[law] for law in ("dnn", BASELINE, "dnn-kalman", "dnn-paper")]
    for flown in flights:
        if not flown.measures.finished:
            yield f"{flown.whole.name} lasts {flown.measures.flown_s:g} s, so only Figure 14 shows it."
    whole = [flown.whole for flown in flights if flown.measures.finished]
    steady = [flown.steady for flown in flights if flown.measures.finished]
    opening = [flown.opening for flown in flights]
    for name, title, shown, columns in (
        ("figure-12", "Figure 12. Tracking", over_time(whole, signals.TRACKED + signals.TRACKING_ERRORS), 2),
        (
            "figure-12-steady",
            f"Figure 12, magnified: the last {STEADY_S:g} s",
            over_time(steady, signals.TRACKING_ERRORS),
            2,
        ),
        ("figure-13", "Figure 13. States", over_time(whole, signals.ATTITUDE + signals.FLEXIBLE[::2]), 3),
        ("figure-14", "Figure 14. Inputs", over_time(whole, signals.ACTUATORS), 2),
        (
            "figure-14-opening",
            f"Figure 14, magnified: the first {OPENING_S:g} s",
            over_time(opening, signals.ACTUATORS),
            2,
        ),
    ):
        if shown:
            yield Chart(title, shown, SECONDS, columns, name=name)


def _identified(figures: str, what: str, flight: Digest, *, tracking: bool) -> Iterator[Chart]:
    for kind, title, shown in (
        (
            "states",
            "states and estimates",
            over_time([flight], signals.STATES, estimates=True, references=tracking),
        ),
        ("errors", "identification errors", over_time([flight], signals.IDENTIFICATION)),
    ):
        name = f"{slug(figures)}-{kind}-{flight.law}"
        yield Chart(f"{figures}. {what}: {title}", shown, SECONDS, 3, height_px=120, name=name)
