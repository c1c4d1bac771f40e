"""hil trim and linearize."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from fcs.signals import INPUTS, STATES
from hil.commands import options

if TYPE_CHECKING:
    from plant_server.scenario.plan import Plan


def trim(
    scenario: options.Scenario = None, assignments: options.Assignments = None, as_json: options.Json = False
) -> None:
    """Print the trimmed states and inputs that a scenario starts from."""
    found = _plan(scenario, assignments).trim
    if as_json:
        print(json.dumps({"state": found.state.tolist(), "input": found.input.tolist()}))
        return
    for name, value in zip(STATES + INPUTS, [*found.state, *found.input], strict=True):
        print(f"{name:<18}{value:.10g}")


def linearize(
    scenario: options.Scenario = None, assignments: options.Assignments = None, as_json: options.Json = False
) -> None:
    """Print the linear model at trim, without actuators."""
    import numpy as np

    from plant_server.vehicle import trim as trimming

    plan = _plan(scenario, assignments)
    a, b = trimming.linearize(plan.vehicle, plan.scenario.fuel, plan.trim)
    if as_json:
        print(json.dumps({"A": a.tolist(), "B": b.tolist()}))
        return
    for title, matrix in (("A", a), (f"B ({', '.join(INPUTS)})", b)):
        print(title)
        for name, row in zip(STATES, matrix, strict=True):
            print(f"  {name:<17}", *(f"{value:10.3g}" for value in row))
    print("poles (rad/s)")
    for pole in sorted(np.linalg.eigvals(a), key=lambda pole: -pole.real):
        if pole.imag >= 0:
            print(f"  {pole.real:+.5g}" + (f" +- {pole.imag:.5g}j" if pole.imag else ""))


def _plan(scenario: Path | None, assignments: list[str] | None) -> "Plan":
    from hil.flying.prepare import prepare
    from plant_server.scenario import overrides, usage

    unused = usage.all_but(
        usage.TRIM_KEYS, "the trim depends only on vehicle, fuel, and the start's speed and altitude"
    )
    return prepare(scenario, overrides.parse(assignments or []), unused=unused).plan
