"""Flies section 5: the default scenario, in one process, with the compiled laws."""

import dataclasses
import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

from fcs.errors import InputError
from fcs.signals import STATES
from hil.flying import inprocess
from hil.flying.prepare import Setup, prepare
from hil.paper import measures
from hil.paper.constant import ConstantInput
from hil.paper.measures import INITIAL_ERRORS, OPENING_S, STEADY_S, Measures
from hil.reports import digest
from hil.reports.digest import Digest
from hil.results.run import Run
from plant_server.record.rows import Columns

LAWS, BASELINE = ("dnn-paper", "dnn", "dnn-kalman"), "backstepping"
# This variant is not in the paper. It shows what the paper's identifier lacks.
INJECTED, INJECTION = "dnn-paper with injection", {"controller.p": 2e6, "controller.injection": 280.0}
EXAMPLE_INPUT = (0.013, math.radians(6.303))
MAX_RUNS = 100_000


@dataclass(frozen=True)
class Flown:
    measures: Measures
    whole: Digest
    opening: Digest
    steady: Digest


@dataclass(frozen=True)
class Results:
    seed: int
    inputs: list[list[float]]  # phi and elevator_rad
    flown_s: list[float]  # how long the flight lasts under each input; the same for every identifier
    final_rms: dict[str, list[float]]  # by identifier
    example_input: list[float]  # clipped to the actuators' limits
    example: dict[str, Flown]
    tracking: dict[str, Flown]


def flights(runs: int) -> int:
    if not 1 <= runs <= MAX_RUNS:
        raise InputError(f"--runs: expected 1 to {MAX_RUNS:,}, got {runs}")
    return runs * (len(LAWS) + 1) + 2 * len(LAWS) + 1


def run(runs: int, seed: int, on_progress: Callable[[int], None]) -> Results:
    done = count(1)

    def fly(setup: Setup) -> Run:
        flown, interrupted = inprocess.fly(inprocess.InProcess(setup), None, lambda event: None, keep=False)
        if interrupted:
            raise KeyboardInterrupt
        on_progress(next(done))
        return Run(flown)

    setups = {law: identifying(law) for law in LAWS}
    ranges = list(zip(*setups["dnn"].plan.vehicle.actuators.limits(), strict=True))
    inputs = drawn(ranges, runs, seed)
    final_rms = {}
    for name, setup in (setups | {INJECTED: identifying("dnn-paper", INJECTION)}).items():
        flown = (fly(holding(setup, held)) for held in inputs)
        ends = [(measures.final_rms(flight), measures.flown_s(flight)) for flight in flown]
        final_rms[name], flown_s = map(list, zip(*ends, strict=True))
    example = [min(max(u, low), high) for u, (low, high) in zip(EXAMPLE_INPUT, ranges, strict=True)]
    controllers = setups | {BASELINE: prepare(None, {}, BASELINE)}
    return Results(
        seed,
        inputs,
        flown_s,
        final_rms,
        example,
        {law: _studied(setup, fly(holding(setup, example))) for law, setup in setups.items()},
        {law: _studied(setup, fly(setup)) for law, setup in controllers.items()},
    )


def drawn(ranges: Sequence[tuple[float, ...]], runs: int, seed: int) -> list[list[float]]:
    draw = random.Random(seed).random  # its sequence is the same in every Python
    return [[low + (high - low) * draw() for low, high in ranges] for _ in range(runs)]


def identifying(law: str, changes: dict[str, Any] | None = None) -> Setup:
    """Return the setup for `law`, with its identifier starting from the paper's initial errors."""
    errors = [INITIAL_ERRORS.get(name, 0.0) for name in STATES]
    return prepare(None, {"controller.initial_error": errors} | (changes or {}), law)


def holding(setup: Setup, held: Sequence[float]) -> Setup:
    build = setup.controller.build
    wrapped = dataclasses.replace(
        setup.controller, build=lambda session: ConstantInput(session, build(session), held)
    )
    return setup._replace(controller=wrapped)


def _studied(setup: Setup, flown: Run) -> Flown:
    scenario, law, rows = setup.plan.scenario, setup.controller.law, flown.rows
    parts = rows, rows[: round(OPENING_S * scenario.rate_hz)], rows[-round(STEADY_S * scenario.rate_hz) :]
    return Flown(
        measures.measure(flown, scenario.duration_s),
        *(
            digest.for_page(digest.Source(law, law, Columns(part, scenario.rate_hz)), len(LAWS))
            for part in parts
        ),
    )
