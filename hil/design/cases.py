"""The linearised vehicles that a tuning must suit."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fcs.errors import InputError
from hil.campaign.dispersion import disperse
from hil.flying.baselines import ALPHA, GAMMA, Q, V
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import Vehicle
from plant_server.vehicle.trim import Linear, linearize, trim

DISPERSED = 60
FEWEST_TRIMMED = 15  # fewer dispersed cases than this say too little about the spread


class DesignPoint(NamedTuple):
    linear: Linear
    velocity_ft_s: float


class Cases(NamedTuple):
    all: list[DesignPoint]  # the nominal vehicle at the start comes first
    skipped: int  # how many cases could not be trimmed
    stand_ins: int  # how many dispersions of the nominal linear model replace skipped cases


def gather(plan: Plan) -> Cases:
    """Linearise the nominal vehicle and dispersed ones, at the start and at the commanded points."""
    scenario, points = plan.scenario, operating_points(plan.scenario)
    drawn = [(scenario, plan.vehicle, point) for point in points]
    drawn += [(*disperse(scenario, plan.vehicle, n)[:2], points[n % len(points)]) for n in range(DISPERSED)]
    found = [_case(vehicle, flown.fuel, point) for flown, vehicle, point in drawn]
    cases = [case for case in found if case]
    skipped = len(found) - len(cases)
    trimmed = sum(case is not None for case in found[len(points) :])
    stand_ins = DISPERSED - trimmed if trimmed < FEWEST_TRIMMED else 0
    rng = np.random.default_rng(scenario.seed)
    cases += [_scaled(cases[0], scenario, rng) for _ in range(stand_ins)]
    return Cases(cases, skipped, stand_ins)


def route(scenario: Scenario) -> list[tuple[float, float]]:
    """Return the speed and altitude at the start, and after each command."""
    points = [(scenario.start.velocity_ft_s, scenario.start.altitude_ft)]
    for command in scenario.commands:
        if command.at_s < scenario.duration_s:
            velocity, altitude = points[-1]
            altitude = altitude if command.altitude_ft is None else command.altitude_ft
            points.append((command.velocity_ft_s or velocity, altitude))
    return points


def operating_points(scenario: Scenario) -> list[tuple[float, float]]:
    """Return the start, then the slowest, fastest, lowest and highest of the commanded points."""
    points = route(scenario)
    extremes = [*np.argmin(points, axis=0), *np.argmax(points, axis=0)]
    return list(dict.fromkeys(points[index] for index in sorted({0, *extremes})))


def _case(vehicle: Vehicle, fuel: float, point: tuple[float, float]) -> DesignPoint | None:
    with suppress(InputError):
        return DesignPoint(linearize(vehicle, fuel, trim(vehicle, fuel, *point)), point[0])
    return None


def _scaled(case: DesignPoint, scenario: Scenario, rng: np.random.Generator) -> DesignPoint:
    """Disperse the slopes of force and moment by alpha and the inputs, and the inertia."""
    spread = scenario.dispersion
    a, b = case.linear.A.copy(), case.linear.B.copy()
    rows = [V, GAMMA, Q]
    factors = 1 + spread.coefficients * rng.uniform(-1, 1, (3, 3))
    factors[2] /= 1 + spread.inertia * rng.uniform(-1, 1)
    a[rows, ALPHA] *= factors[:, 0]
    b[rows] *= factors[:, 1:]
    a[ALPHA, ALPHA], b[ALPHA] = -a[GAMMA, ALPHA], -b[GAMMA]  # alpha' = Q - gamma'
    return case._replace(linear=Linear(a, b))
