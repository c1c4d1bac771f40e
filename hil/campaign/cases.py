"""One case of a campaign or a sweep, and its outcome."""

from typing import Any, NamedTuple

import msgspec
from msgspec.structs import asdict

from fcs.errors import InputError
from hil.flying.inprocess import fly_unrecorded
from hil.flying.laws import Asked
from hil.flying.prepare import with_controller
from plant_server.record.summary import Effort, Tracking
from plant_server.scenario.plan import make_plan
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import Vehicle
from plant_server.vehicle.trim import TrimError

TRACKING = Tracking.__struct_fields__
(EFFORT,) = Effort.__struct_fields__
PEAKS = TRACKING[:2]


class Case(NamedTuple):
    scenario: Scenario
    vehicle: Vehicle
    inputs: dict[str, Any]  # what sets it apart: a campaign's draws, or a sweep's values
    law_sha256: str | None = None  # the hash of a user's law when the case was made
    law_class: type | None = None  # the law itself, if it cannot be imported by name


class RequirementResult(msgspec.Struct, array_like=True):
    """The result of one requirement in one case."""

    passed: bool
    worst: float | None
    at_s: float | None
    margin: float | None


class Outcome(msgspec.Struct, omit_defaults=True):
    """The result of one case. The figures are None if it could not be trimmed, or killed its worker."""

    case: int
    passed: bool
    reasons: str
    fuel: float
    seed: int
    ticks: int
    velocity_peak_ft_s: float | None = None
    altitude_peak_ft: float | None = None
    velocity_final_ft_s: float | None = None
    altitude_final_ft: float | None = None
    elevator_rate_rms_deg_s: float | None = None
    trajectory_sha256: str | None = None
    inputs: list[Any] = []  # in the order of the folder's header
    requirements: dict[str, RequirementResult] = {}


def unflown(number: int, case: Case, reason: str) -> Outcome:
    return Outcome(
        number, False, reason, case.scenario.fuel, case.scenario.seed, 0, inputs=list(case.inputs.values())
    )


def fly_case(number: int, case: Case) -> Outcome:
    scenario, inputs = case.scenario, list(case.inputs.values())
    try:
        plan = make_plan(scenario, case.vehicle, f"case {number}")
    except TrimError as error:
        return unflown(number, case, str(error))
    if case.law_class:
        setup = with_controller(plan, Asked(scenario.controller["law"], case.law_class).find)
    else:
        setup = with_controller(plan)
        if case.law_sha256 not in (None, setup.controller.spec.code_sha256):
            raise InputError(
                f"{setup.controller.law} has changed since the first case, or differs on a worker"
            )
    summary = fly_unrecorded(setup)
    assert summary.effort
    return Outcome(
        number,
        summary.passed,
        "; ".join(summary.reasons),
        scenario.fuel,
        scenario.seed,
        summary.ticks,
        **asdict(summary.tracking),
        **asdict(summary.effort),
        trajectory_sha256=summary.trajectory_sha256,
        inputs=inputs,
        requirements={
            one.name: RequirementResult(one.passed, one.worst, one.at_s, one.margin)
            for one in summary.requirements or ()
        },
    )
