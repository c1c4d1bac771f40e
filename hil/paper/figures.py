"""The content of Figures 1 to 14."""

from collections.abc import Iterator

import numpy as np

from hil.paper.experiments import BASELINE, INJECTED, INJECTION, LAWS, Results
from hil.paper.measures import OPENING_S, STEADY_S
from hil.reports import charts, page, signals
from hil.reports.charts import LOG_AXIS, Panel
from hil.reports.digest import Digest
from hil.reports.panels import TIME, over_time


def identification(results: Results) -> Iterator[page.Section]:
    def scatter(title: str, series: dict[str, list[float]], colours: tuple[str, ...]) -> Panel:
        case = np.arange(len(results.inputs))
        pairs = zip(series.items(), colours, strict=False)
        return Panel(title, [charts.trace(n, case, y, colour, mode="markers") for (n, y), colour in pairs])

    phi, elevator = np.transpose(results.inputs)
    drawn = {
        "phi": phi,
        "elevator, deg": np.degrees(elevator),
        "time to leave the envelope, s": results.flown_s,
    }
    inputs = [scatter(title, {"each run": list(values)}, ("#555",)) for title, values in drawn.items()]
    yield charts.grid("Figure 1. The constant inputs", inputs, "run", 3)
    yield "Inputs are uniform over the actuators' ranges, and held until the vehicle leaves its envelope."
    errors = scatter("RMS over the 11 states; the paper's bound is dashed", results.final_rms, page.COLOURS)
    errors.y_axis, errors.levels = LOG_AXIS, [1]
    yield charts.grid("Figure 2. The final identification errors", [errors], "run", 1, panel_px=300)
    settings = ", ".join(f"{key} = {value:g}" for key, value in INJECTION.items())
    under = sum(rms < 1 for rms in results.final_rms[INJECTED])
    yield f"Not in the paper: {INJECTED} ({settings}) ends under 1 in {under} of {len(phi)} runs."
    held = f"phi {results.example_input[0]:g}, elevator {np.degrees(results.example_input[1]):g} deg"
    yield f"Figures 3 to 6 hold the paper's example input, within the actuators' limits: {held}."
    for law, flown in results.example.items():
        yield from _identified(
            "Figures 3 to 6", f"{law} under the example input", flown.whole, tracking=False
        )


def tracking(results: Results) -> Iterator[page.Section]:
    for law in LAWS:
        flown = results.tracking[law]
        yield page.Verdict(f"{law} on the manoeuvre", flown.measures.passed, flown.measures.reasons)
        yield charts.grid(f"Figure 7. {law}: inputs", over_time([flown.whole], signals.ACTUATORS), TIME)
        yield from _identified("Figures 8 to 10", f"{law} in control", flown.whole, tracking=True)
        if flown.whole.end_s > OPENING_S:
            opening = over_time([flown.opening], signals.IDENTIFICATION[:5])
            yield charts.grid(f"Figures 8 to 10, magnified: the first {OPENING_S:g} s", opening, TIME, 3)
        yield charts.grid(
            f"Figure 11. {law}: inverted weights", over_time([flown.whole], signals.WEIGHTS), TIME
        )


def comparison(results: Results) -> Iterator[page.Section]:
    flights = [results.tracking[law] for law in ("dnn", BASELINE, "dnn-kalman", "dnn-paper")]
    for flown in flights:
        if not flown.measures.finished:
            yield f"{flown.whole.name} lasts {flown.measures.flown_s:g} s, so Figure 14 alone has it."
    whole = [flown.whole for flown in flights if flown.measures.finished]
    steady = [flown.steady for flown in flights if flown.measures.finished]
    for title, shown, columns in (
        ("Figure 12. Tracking", over_time(whole, signals.TRACKED + signals.TRACKING_ERRORS), 2),
        (f"Figure 12, magnified: the last {STEADY_S:g} s", over_time(steady, signals.TRACKING_ERRORS), 2),
        ("Figure 13. States", over_time(whole, signals.ATTITUDE + signals.FLEXIBLE[::2]), 3),
        ("Figure 14. Inputs", over_time(whole, signals.ACTUATORS), 2),
        (
            f"Figure 14, magnified: the first {OPENING_S:g} s",
            over_time([flown.opening for flown in flights], signals.ACTUATORS),
            2,
        ),
    ):
        if shown:
            yield charts.grid(title, shown, TIME, columns)


def _identified(figures: str, what: str, flight: Digest, *, tracking: bool) -> Iterator[page.Chart]:
    states = over_time([flight], signals.STATES, estimates=True, references=tracking)
    errors = over_time([flight], signals.IDENTIFICATION)
    yield charts.grid(f"{figures}. {what}: states and estimates", states, TIME, 3, panel_px=130)
    yield charts.grid(f"{figures}. {what}: identification errors", errors, TIME, 3, panel_px=130)
