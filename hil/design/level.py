"""The flight in which margins are tested: level at the scenario's start, with no commands or changes."""

import math

from msgspec.structs import replace

from plant_server.scenario.spec import Limits, RecordSettings, Scenario
from plant_server.world import faults
from plant_server.world.excitation import AnyExcitation
from plant_server.world.faults import AnyFault

# These faults change the loop itself, so they are kept if they last for the whole flight.
STEADY = (
    faults.LinkDelay,
    faults.SensorCoupling,
    faults.SensorLag,
    faults.SensorRate,
    faults.SensorQuantise,
    faults.SensorStuck,
    faults.SensorDropout,
    faults.SensorNonfinite,
    faults.ActuatorEffectiveness,
    faults.ActuatorRateLimit,
    faults.ActuatorStuck,
    faults.CoefficientStep,
)


def is_steady(fault: AnyFault) -> bool:
    lasting = not fault.start_s and fault.duration_s is None
    return type(fault) in STEADY and lasting and getattr(fault, "probability", 1) == 1


def level_flight(
    scenario: Scenario,
    duration_s: float,
    kept: tuple[AnyFault, ...],
    excitation: tuple[AnyExcitation, ...] = (),
) -> Scenario:
    return replace(
        scenario,
        duration_s=duration_s,
        full_duration_s=None,
        start=replace(scenario.start, offset={}),
        commands=(),
        retunes=(),
        faults=kept,
        excitation=excitation,
        requirements=(),
        limits=Limits(velocity_peak_ft_s=math.inf, altitude_peak_ft=math.inf),
        record=RecordSettings(),
    )
