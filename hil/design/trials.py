"""Tunes `dnn-kalman` by trial flights, because a linear model cannot represent an adaptive law."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from fcs.errors import InputError
from fcs.laws import catalogue
from fcs.laws.built_in.dnn_kalman import LONGEST_DELAY_S, SLOPES, SPEC, DnnKalmanSettings
from fcs.tables import to_plain
from hil.campaign.dispersion import disperse
from hil.design import loop, search
from hil.design.cases import route
from hil.design.level import is_steady, level_flight
from hil.flying.inprocess import fly_unrecorded
from hil.flying.prepare import Setup
from plant_server.record.summary import Summary
from plant_server.scenario.plan import Plan, make_plan
from plant_server.scenario.spec import Command
from plant_server.vehicle import slopes
from plant_server.vehicle.trim import linearize
from plant_server.world.faults import AnyFault, CoefficientStep, SensorNoise, StandardNoise, Turbulence

VEHICLES, DURATION_S = 12, 12.0
CHECKED = 24  # the number of further vehicles on which the result is checked
SLOWINGS = (1, 0.7, 0.5, 0.35, 0.25, 0.15)  # factors on the three outer pitch gains, tried first
# The gains in each group are scaled by the same factor.
GROUPS = (("k_altitude", "k_gamma"), ("k_alpha",), ("k_pitch_rate",), ("k_velocity",))
FACTORS, EVALUATIONS = (0.05, 1.5), 50
STAGES = len(SLOWINGS) + EVALUATIONS
ERRORS = (0.1, 0.2)  # errors in ft/s and ft that have the same cost
ELEVATOR_RATE_DEG_S = 5.0  # the RMS elevator rate that has that cost too
FAILURE = 5.0
GAIN_PENALTY = (
    0.1  # the cost of raising a gain by a factor of e, since the trials cannot cover every condition
)


class Tried(NamedTuple):
    settings: DnnKalmanSettings
    flown: int
    failed: int


def tune(plan: Plan, given: DnnKalmanSettings, on_stage: Callable[[], None]) -> Tried:
    from scipy.optimize import minimize

    base = starting_values(plan, given)
    trials = _trials(plan, range(VEHICLES))

    def cost(x: list[float]) -> float:
        on_stage()
        return float(np.mean([_cost(one) for one in _fly(trials, _scaled(base, x))]) + GAIN_PENALTY * sum(x))

    first = min(([math.log(one), math.log(one) / 2, 0.0, 0.0] for one in SLOWINGS), key=cost)
    options = {
        "maxfev": EVALUATIONS,
        "initial_simplex": np.vstack([first, first - 0.3 * np.eye(len(GROUPS))]),
    }
    bounds = [np.log(FACTORS)] * len(GROUPS)
    best = _scaled(base, minimize(cost, first, method="Nelder-Mead", bounds=bounds, options=options).x)
    checked = _fly(_trials(plan, range(VEHICLES, VEHICLES + CHECKED)), best)
    return Tried(best, len(checked), sum(not summary.passed for summary in checked))


def starting_values(plan: Plan, given: DnnKalmanSettings) -> DnnKalmanSettings:
    """Return `given` with the nominal vehicle's slopes, modes and actuators, and the link's delay."""
    linear = linearize(plan.vehicle, plan.scenario.fuel, plan.trim)
    search.check_controllable(plan, linear, SPEC.name)
    true = slopes.settled(*plan.plant().apply_faults_until(0), np.concatenate(plan.trim))
    actuators = plan.vehicle.actuators
    return replace(
        given,
        **{name: search.rounded(true[name]) for name in SLOPES},
        slopes_at_ft_s=plan.scenario.start.velocity_ft_s,
        slopes_at_ft=plan.scenario.start.altitude_ft,
        modes_rad_s=tuple(search.rounded(abs(k) ** 0.5) for k in linear.A[slopes.MODE_RATES, slopes.MODES]),
        delay_s=min(loop.delay_ticks(plan) / plan.scenario.rate_hz, LONGEST_DELAY_S),
        engine_rad_s=actuators.phi.frequency_rad_s,
        elevator_rad_s=actuators.elevator.frequency_rad_s,
        elevator_rate_deg_s=min(round(math.degrees(actuators.rate_limits()[1]), 3), 1e6),
    )


def _trials(plan: Plan, numbers: range) -> list[Plan]:
    """Plan short flights of dispersed vehicles on the first command.

    Each has noise, or gusts and extra drag, or both. A vehicle that cannot be trimmed is replaced by the
    nominal one.
    """
    scenario = plan.scenario
    lasting = tuple(one for one in scenario.faults if is_steady(one) or isinstance(one, SensorNoise))
    noise = next((one for one in scenario.faults if isinstance(one, StandardNoise)), StandardNoise())
    noise, rough = replace(noise, start_s=0.0, duration_s=None), Turbulence(sigma_ft_s=2.0)
    drag = CoefficientStep(coefficient="drag", scale=1.1, start_s=DURATION_S / 2)
    conditions: list[tuple[AnyFault, ...]] = [(noise,), (rough, drag), (noise, rough, drag)]
    commands = tuple(Command(0.0, *point) for point in route(scenario)[1:2])
    trials = []
    for number in numbers:
        short = level_flight(scenario, DURATION_S, lasting + conditions[number % len(conditions)])
        drawn, vehicle, *_ = disperse(
            replace(short, commands=commands, limits=scenario.limits), plan.vehicle, number
        )
        try:
            trial = make_plan(drawn, vehicle, plan.source)
        except InputError:
            trial = make_plan(replace(drawn, fuel=scenario.fuel), plan.vehicle, plan.source, plan.trim)
        trials.append(trial)
    return trials


def _fly(trials: list[Plan], settings: DnnKalmanSettings) -> list[Summary]:
    controller = catalogue.configure({"law": SPEC.name} | to_plain(settings), "tuning")
    return [fly_unrecorded(Setup(trial, controller)) for trial in trials]


def _cost(summary: Summary) -> float:
    assert summary.effort
    peaks = summary.tracking.velocity_peak_ft_s, summary.tracking.altitude_peak_ft
    sizes = [*np.divide(peaks, ERRORS), summary.effort.elevator_rate_rms_deg_s / ELEVATOR_RATE_DEG_S]
    return float(np.log1p(np.nan_to_num(sizes, nan=1e6)).sum()) + FAILURE * (not summary.passed)


def _scaled(base: DnnKalmanSettings, x: list[float]) -> DnnKalmanSettings:
    """Scale the default gains by exp(x).

    Starting from the defaults means that tuning an already tuned scenario gives the same result.
    """
    usual = DnnKalmanSettings()
    factors = {name: math.exp(one) for one, group in zip(x, GROUPS, strict=True) for name in group}
    return replace(base, **{name: search.rounded(getattr(usual, name) * f) for name, f in factors.items()})
