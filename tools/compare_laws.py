"""Prints the tables of docs/comparison.md and docs/dnn-kalman.md.

python tools/compare_laws.py [TABLE ...] [--runs N] [--seed N]
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from msgspec.structs import replace

import hil
from fcs.laws.built_in.dnn_kalman import SLOPES
from fcs.signals import STATES
from hil.campaign.cases import PEAKS, Case, Outcome, fly_case
from hil.campaign.dispersion import disperse
from hil.flying import inprocess
from hil.flying.prepare import prepare, with_controller
from hil.reports import truth
from plant_server.scenario.plan import make_plan

Overrides = dict[str, Any]
Rows = Iterator[list[str]]

RATE = "elevator_rate_rms_deg_s"
KALMAN = {"law": "dnn-kalman"}
# The gains and starting values of the frozen law were tuned for it, as those of the others were.
FROZEN = KALMAN | {
    "learning": False, "delay_s": 0.0099,
    "pitch_by_alpha": 10, "pitch_by_elevator": -4.9, "pitch_by_phi": 0.24, "gamma_by_alpha": 0.2,
    "speed_by_alpha": -110, "speed_by_elevator": -72, "speed_by_phi": 51,
    "k_velocity": 9.7, "k_altitude": 1.3, "k_gamma": 2.2, "k_alpha": 3.4, "k_pitch_rate": 7.1,
}  # fmt: skip
LAWS: dict[str, Overrides] = {
    **{f"`{law}`": {"law": law} for law in ("dnn", "lqr", "backstepping", "dnn-kalman")},
    "Weights frozen": FROZEN,
}
NOISE = {"kind": "standard_noise"}
DELAY = {"kind": "link_delay", "direction": "commands", "delay_s": 0.04}
WEAKENED = {"kind": "actuator_effectiveness", "actuator": "elevator", "loss": 0.4, "start_s": 50}
TURBULENCE = {"kind": "turbulence", "sigma_ft_s": 2}
LONG_DELAY = DELAY | {"delay_s": 0.08}
GYRO = {"kind": "sensor_coupling", "signal": "pitch_rate_rad_s"}
GYRO_LAG = {"kind": "sensor_lag", "signal": "pitch_rate_rad_s", "time_constant_s": 0.003}


def gyro(*slopes: float) -> list[Overrides]:
    return [GYRO | {"source": f"eta{mode}_rate", "gain": one} for mode, one in enumerate(slopes, 1) if one]


BENDING_GYRO = [*gyro(-0.002, 0.005, -0.005), GYRO_LAG]  # that of docs/faults.md
DRAG_STEP = {"kind": "coefficient_step", "coefficient": "drag", "scale": 1.2, "start_s": 50}
FLIGHTS: dict[str, Overrides] = {
    "Nominal": {},
    "Noise": {"faults": [NOISE]},
    "Delay": {"faults": [DELAY]},
    "Delay, empty": {"faults": [DELAY], "fuel": 0},
    "Delay and noise": {"faults": [DELAY, NOISE]},
    "Weakened elevator": {"faults": [WEAKENED]},
    "Turbulence": {"faults": [TURBULENCE]},
    "Strong turbulence": {"faults": [TURBULENCE | {"sigma_ft_s": 10}]},
    "Drag step and noise": {"faults": [NOISE, DRAG_STEP]},
    "Biased flight-path angle": {"faults": [{"kind": "sensor_bias", "signal": "gamma_rad", "bias": 0.001}]},
    "Bending gyro": {"faults": BENDING_GYRO},
    "Noise at 100 Hz": {"faults": [NOISE], "rate_hz": 100},
}
SEEDS = 5  # for a flight in which chance has a part
ABLATIONS: dict[str, Overrides] = {
    "No learning of W": {"weight_learning": 0},
    **{
        f"None in its {name} row": {"weight_learning": [int(other != row) for other in range(len(STATES))]}
        for name, row in (("V", 0), ("gamma", 1), ("Q", 4))
    },
    "No learning of β": {"beta_learning": 0},
    "No injection": {"damping": 0},
}
DISPERSED_S = 80
HORIZON_TICKS = 200
BLIND_AT_S = range(10, 110, 5)


def fly(controller: Overrides, overrides: Overrides, seed: int) -> Outcome:
    plan = prepare(None, {"controller": controller, "seed": seed} | overrides).plan
    return fly_case(0, Case(plan.scenario, plan.vehicle, {}))


def fly_dispersed(controller: Overrides, faults: Sequence[Overrides], runs: int, seed: int) -> list[Outcome]:
    """Fly the cases that `hil campaign` would, and return their outcomes."""
    plan = prepare(
        None, {"controller": controller, "faults": list(faults), "seed": seed, "duration_s": DISPERSED_S}
    ).plan
    return [fly_case(case, disperse(plan.scenario, plan.vehicle, case)) for case in range(runs)]


def percentiles(outcomes: Sequence[Outcome], percent: float) -> list[float]:
    return [float(np.percentile([getattr(outcome, key) for outcome in outcomes], percent)) for key in PEAKS]


def prediction_errors(
    controller: Overrides, faults: Sequence[Overrides], seed: int
) -> dict[str, list[float]]:
    """Return each rigid state's RMS error after a sensor dropout: the network's, then an extrapolation's."""
    blind = [
        {"kind": "sensor_dropout", "signal": state, "start_s": start_s, "duration_s": HORIZON_TICKS / 1000}
        for start_s in BLIND_AT_S
        for state in STATES
    ]
    changes = {"controller": controller, "faults": [*faults, *blind], "seed": seed}
    run = hil.run(mode="inprocess", duration_s=BLIND_AT_S.stop, overrides=changes)
    last_seen = 1000 * np.array(BLIND_AT_S) - 1
    end = last_seen + HORIZON_TICKS
    errors = {}
    for state in STATES[:5]:
        true = run[state]
        extrapolated = true[last_seen] + HORIZON_TICKS * (true[last_seen] - true[last_seen - 1])
        guesses = (run[f"estimated_{state}"][end], extrapolated)
        errors[state] = [float(np.sqrt(np.mean((guess - true[end]) ** 2))) for guess in guesses]
    return errors


def prediction_ratios(controller: Overrides, seed: int) -> list[float]:
    errors = [
        list(prediction_errors(controller, [TURBULENCE], seed + more).values()) for more in range(SEEDS)
    ]
    return [network / last_rate for network, last_rate in np.linalg.norm(errors, axis=0)]


def figures(*values: float) -> str:
    return ", ".join(f"{value:#.3g}".rstrip(".") for value in values)


def fly_seeds(controller: Overrides, flight: str, seed: int) -> list[Outcome]:
    overrides = FLIGHTS[flight]
    random = any(
        fault["kind"] in (NOISE["kind"], TURBULENCE["kind"]) for fault in overrides.get("faults", ())
    )
    return [fly(controller, overrides, seed + more) for more in range(SEEDS if random else 1)]


def mean(outcomes: Sequence[Outcome], *keys: str) -> list[float]:
    return [float(np.mean([getattr(outcome, key) for outcome in outcomes])) for key in keys]


def result(*outcomes: Outcome) -> str:
    if any("left the envelope" in outcome.reasons for outcome in outcomes):
        return "lost"
    peaks = figures(*mean(outcomes, *PEAKS))
    return peaks if all(outcome.passed for outcome in outcomes) else f"fails: {peaks}"


def flights(runs: int, seed: int) -> Rows:
    yield ["Flight", *LAWS]
    for name in FLIGHTS:
        flown = [fly_seeds(controller, name, seed) for controller in LAWS.values()]
        yield [name, *(result(*outcomes) for outcomes in flown)]
        if name in ("Noise", "Turbulence"):
            yield [f"{name}: RMS elevator rate, °/s", *(figures(*mean(outcomes, RATE)) for outcomes in flown)]


def dispersed(runs: int, seed: int) -> Rows:
    yield ["Dispersed", *LAWS]
    campaigns = [fly_dispersed(controller, [], runs, seed) for controller in LAWS.values()]
    yield [f"Passed, of {runs}", *map(passes, campaigns)]
    for name, percent in (("Median", 50), ("95th percentile", 95), ("Worst", 100)):
        yield [name, *(figures(*percentiles(outcomes, percent)) for outcomes in campaigns)]


def delayed(runs: int, seed: int) -> Rows:
    yield [f"Dispersed: passed, of {runs}", *LAWS]
    for name, faults in (("40 ms of delay", [DELAY]), ("80 ms of delay, and noise", [LONG_DELAY, NOISE])):
        yield [name, *(passes(fly_dispersed(controller, faults, runs, seed)) for controller in LAWS.values())]


def gyros(runs: int, seed: int) -> Rows:
    """Tabulate flights with a gyro that senses the bending modes. Half of them have standard noise."""
    half = max(1, runs // 10)
    yield ["Slopes on the three modes", f"Passed, of {2 * half}", "Worst RMS elevator rate, °/s"]
    singles = [
        tuple(sign * 0.002 * (i == mode) or 0 for i in range(3)) for mode in range(3) for sign in (-1, 1)
    ]
    for slopes in (*singles, *product((-0.005, 0.005), repeat=3)):
        calm, noisy = (
            fly_dispersed(KALMAN, gyro(*slopes) + more, half, seed + len(more)) for more in ([], [NOISE])
        )
        worst = max(getattr(outcome, RATE) for outcome in calm + noisy)
        yield [", ".join(map(str, slopes)), passes(calm + noisy), figures(worst)]


def slope_errors(overrides: Overrides, seed: int) -> list[float]:
    """Return the relative errors of the two main pitch slopes at the end of the flight."""
    run = hil.run(
        mode="inprocess", overrides={"controller": KALMAN, "seed": seed, "record.every": 100} | overrides
    )
    true = truth.curves(run.record.plan(), run.record.columns)
    return [run[f"law_{name}"][-1] / true[name].y[-1] - 1 for name in SLOPES[:2]]


def slopes(runs: int, seed: int) -> Rows:
    yield ["Worst error of the learnt slope", *(f"`{name}`" for name in SLOPES[:2])]
    for name, faults, duration_s in (
        ("Calm, after 300 s", [], 300),
        ("Noise, after 300 s", [NOISE], 300),
        ("2 s after the elevator weakens", [WEAKENED], 52),
        ("The same, with noise", [WEAKENED, NOISE], 52),
        ("Turbulence, after 10,000 s", [TURBULENCE], 10_000),
        ("Strong turbulence, after 10,000 s", FLIGHTS["Strong turbulence"]["faults"], 10_000),
    ):
        seeds = range(seed, seed + (SEEDS if NOISE in faults else 1))
        errors = [slope_errors({"faults": faults, "duration_s": duration_s}, one) for one in seeds]
        yield [name, *(f"{error:.1%}" for error in np.abs(errors).max(axis=0))]


def warm_peaks(runs: int, seed: int) -> list[list[float]]:
    """For each dispersed vehicle: the peak altitude errors of a first flight, and of one on its weights."""
    plan = prepare(None, {"controller": KALMAN, "seed": seed, "duration_s": DISPERSED_S}).plan
    peaks = []
    for number in range(runs):
        scenario, vehicle, *_ = disperse(plan.scenario, plan.vehicle, number)
        setup = with_controller(make_plan(scenario, vehicle, "first flight"))
        first = hil.Run(inprocess.fly(inprocess.InProcess(setup), None, lambda event: None, keep=False)[0])
        second = fly_case(number, Case(replace(scenario, controller=first.weights()), vehicle, {}))
        peaks.append([first.summary["tracking"]["altitude_peak_ft"], second.altitude_peak_ft])
    return peaks


def warm(runs: int, seed: int) -> Rows:
    count = max(1, runs // 5)
    yield [f"{count} dispersed vehicles", "First flight", "On its weights"]
    yield ["Median peak altitude error, ft", *map(figures, np.median(warm_peaks(count, seed), axis=0))]


def passes(outcomes: Sequence[Outcome]) -> str:
    return str(sum(outcome.passed for outcome in outcomes))


def ablation(runs: int, seed: int) -> Rows:
    names = ("Nominal", "Noise", "Weakened elevator")
    yield ["Ablation", *names]
    for name, settings in ABLATIONS.items():
        yield [name, *(result(fly(settings, FLIGHTS[flight], seed)) for flight in names)]


def prediction(runs: int, seed: int) -> Rows:
    networks = {name: LAWS[name] for name in ("`dnn`", "`dnn-kalman`", "Weights frozen")}
    yield ["Error over that of the last rate", *networks]
    ratios = [prediction_ratios(controller, seed) for controller in networks.values()]
    for state, row in zip(STATES, np.transpose(ratios), strict=False):
        yield [f"`{state}`", *(f"{ratio:.2f}" for ratio in row)]


TABLES: dict[str, Callable[[int, int], Rows]] = {
    table.__name__: table
    for table in (flights, dispersed, delayed, ablation, prediction, gyros, slopes, warm)
}


def markdown(table: str, runs: int = 500, seed: int = 0) -> str:
    head, *rows = TABLES[table](runs, seed)
    lines = [f"| {' | '.join(cells)} |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare the built-in laws.")
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; all by default")
    parser.add_argument("--runs", type=int, default=500, help="dispersed vehicles for each law")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := [table for table in options.tables if table not in TABLES]:
        parser.error(f"{unknown[0]} is not one of {', '.join(TABLES)}")
    if options.runs < 1 or options.seed < 0:
        parser.error("--runs must be at least 1, and --seed at least 0")
    for table in options.tables or TABLES:
        print(markdown(table, options.runs, options.seed), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
