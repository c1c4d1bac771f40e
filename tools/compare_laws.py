"""Prints the tables of docs/comparison.md, using one core.

python tools/compare_laws.py [flights] [dispersed] [delayed] [ablation] [prediction] [--runs N] [--seed N]
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import hil
from fcs.signals import STATES
from hil.campaign.cases import PEAKS, Case, Outcome, fly_case
from hil.campaign.dispersion import disperse
from hil.flying.prepare import prepare

Overrides = dict[str, Any]
Rows = Iterator[list[str]]

LAWS = ("dnn", "lqr", "backstepping")
NOISE = {"kind": "standard_noise"}
DELAY = {"kind": "link_delay", "direction": "commands", "delay_s": 0.04}
WEAKENED = {"kind": "actuator_effectiveness", "actuator": "elevator", "loss": 0.4, "start_s": 50}
TURBULENCE = {"kind": "turbulence", "sigma_ft_s": 2}
FLIGHTS: dict[str, Overrides] = {
    "Nominal": {},
    "Noise": {"faults": [NOISE]},
    "Delay": {"faults": [DELAY]},
    "Delay, empty": {"faults": [DELAY], "fuel": 0},
    "Delay and noise": {"faults": [DELAY, NOISE]},
    "Weakened elevator": {"faults": [WEAKENED]},
}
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


def fly_dispersed(law: str, faults: Sequence[Overrides], runs: int, seed: int) -> list[Outcome]:
    """The cases that `hil campaign` would fly."""
    plan = prepare(None, {"faults": list(faults), "seed": seed, "duration_s": DISPERSED_S}, law).plan
    return [fly_case(case, disperse(plan.scenario, plan.vehicle, case)) for case in range(runs)]


def percentiles(outcomes: Sequence[Outcome], percent: float) -> list[float]:
    return [float(np.percentile([getattr(outcome, key) for outcome in outcomes], percent)) for key in PEAKS]


def prediction_errors(faults: Sequence[Overrides], seed: int) -> dict[str, list[float]]:
    """For each rigid state, the RMS error of three predictors at the end of a spell with no measurements."""
    blind = [
        {"kind": "sensor_dropout", "signal": state, "start_s": start_s, "duration_s": HORIZON_TICKS / 1000}
        for start_s in BLIND_AT_S
        for state in STATES
    ]
    changes = {"faults": [*faults, *blind], "seed": seed}
    run = hil.run(mode="inprocess", duration_s=BLIND_AT_S.stop, overrides=changes)
    last_seen = 1000 * np.array(BLIND_AT_S) - 1
    end = last_seen + HORIZON_TICKS
    errors = {}
    for state in STATES[:5]:
        true = run[state]
        extrapolated = true[last_seen] + HORIZON_TICKS * (true[last_seen] - true[last_seen - 1])
        guesses = (run[f"estimated_{state}"][end], true[last_seen], extrapolated)
        errors[state] = [float(np.sqrt(np.mean((guess - true[end]) ** 2))) for guess in guesses]
    return errors


def figures(*values: float) -> str:
    return ", ".join(f"{value:#.3g}".rstrip(".") for value in values)


def result(outcome: Outcome) -> str:
    if "left the envelope" in outcome.reasons:
        return f"lost at {outcome.ticks / 1000:.0f} s"
    peaks = figures(*(getattr(outcome, key) for key in PEAKS))
    return peaks if outcome.passed else f"fails: {peaks}"


def flights(runs: int, seed: int) -> Rows:
    yield ["Flight", *(f"`{law}`" for law in LAWS)]
    for name, overrides in FLIGHTS.items():
        outcomes = [fly({"law": law}, overrides, seed) for law in LAWS]
        yield [name, *map(result, outcomes)]
        if name in ("Noise", "Delay"):
            rates = (figures(outcome.elevator_rate_rms_deg_s) for outcome in outcomes)
            yield [f"{name}: RMS elevator rate, °/s", *rates]


def dispersed(runs: int, seed: int) -> Rows:
    yield ["Dispersed", *(f"`{law}`" for law in LAWS)]
    campaigns = [fly_dispersed(law, [], runs, seed) for law in LAWS]
    yield passes(campaigns)
    for name, percent in (("Median", 50), ("95th percentile", 95), ("Worst", 100)):
        yield [name, *(figures(*percentiles(outcomes, percent)) for outcomes in campaigns)]


def delayed(runs: int, seed: int) -> Rows:
    yield ["Dispersed, with delay", *(f"`{law}`" for law in LAWS)]
    yield passes([fly_dispersed(law, [DELAY], runs, seed) for law in LAWS])


def passes(campaigns: Sequence[Sequence[Outcome]]) -> list[str]:
    counts = (sum(outcome.passed for outcome in outcomes) for outcomes in campaigns)
    return [f"Passed, of {len(campaigns[0])}", *map(str, counts)]


def ablation(runs: int, seed: int) -> Rows:
    names = ("Nominal", "Noise", "Weakened elevator")
    yield ["Ablation", *names]
    for name, settings in ABLATIONS.items():
        yield [name, *(result(fly(settings, FLIGHTS[flight], seed)) for flight in names)]


def prediction(runs: int, seed: int) -> Rows:
    yield ["Prediction", "State", "Network", "Last value", "Last rate"]
    for name, faults in (("Calm", []), ("Turbulence", [TURBULENCE])):
        for state, errors in prediction_errors(faults, seed).items():
            yield [name, f"`{state}`", *(f"{error:.1e}" for error in errors)]


TABLES: dict[str, Callable[[int, int], Rows]] = {
    table.__name__: table for table in (flights, dispersed, delayed, ablation, prediction)
}


def markdown(table: str, runs: int = 500, seed: int = 0) -> str:
    head, *rows = TABLES[table](runs, seed)
    lines = [f"| {' | '.join(cells)} |" for cells in (head, *rows)]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare dnn with lqr and backstepping.")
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
