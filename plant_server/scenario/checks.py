"""Refuses scenario entries that could never take effect in the flight."""

import math

from fcs.errors import InputError
from fcs.link.handshake import Mode
from fcs.signals import MEASURED, TIMINGS, lookup
from plant_server.scenario.requirements import Requirement
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import COEFFICIENTS, Vehicle
from plant_server.world import faults
from plant_server.world.excitation import MAX_PERIOD_TICKS, Broadband, Multisine
from plant_server.world.faults import Fault, Timed, tick_at

UNMEASURED = {"realtime": (), "lockstep": ("release_lateness_us",), "inprocess": TIMINGS}


def check(scenario: Scenario, vehicle: Vehicle, source: str) -> None:
    causes = {
        **{f"faults[{i}]": _fault(one, scenario, vehicle) for i, one in enumerate(scenario.faults)},
        **{f"excitation[{i}]": _fault(one, scenario, vehicle) for i, one in enumerate(scenario.excitation)},
        **{f"requirements[{i}]": _requirement(one, scenario) for i, one in enumerate(scenario.requirements)},
        **_commands(scenario),
        **{
            f"retunes[{i}]": _too_late("at_s", one.at_s, scenario.duration_s)
            for i, one in enumerate(scenario.retunes)
            if tick_at(one.at_s, scenario.rate_hz) >= scenario.ticks
        },
    }
    for key, cause in causes.items():
        if cause:
            raise InputError(f"{source}: {key}.{cause}")


def check_mode(scenario: Scenario, mode: Mode, source: str) -> None:
    """Refuse a requirement on a timing that `mode` does not measure."""
    for index, requirement in enumerate(scenario.requirements):
        if requirement.signal in UNMEASURED[mode]:
            raise InputError(
                f"{source}: requirements[{index}].signal: {requirement.signal} is not measured in {mode} mode"
            )


def _commands(scenario: Scenario) -> dict[str, str]:
    written_for_s = max(scenario.duration_s, scenario.full_duration_s or 0)
    end, causes = round(written_for_s * scenario.rate_hz), {}
    setter: dict[tuple[int, str], int] = {}
    for index, command in enumerate(scenario.commands):
        tick = tick_at(command.at_s, scenario.rate_hz)
        if tick >= end:
            causes[f"commands[{index}]"] = _too_late("at_s", command.at_s, written_for_s)
        for key in ("velocity_ft_s", "altitude_ft"):
            if getattr(command, key) is not None and setter.setdefault((tick, key), index) != index:
                causes[f"commands[{setter[tick, key]}]"] = (
                    f"{key}: commands[{index}] replaces it on the same tick, so it cannot act"
                )
    return causes


def _too_late(key: str, time_s: float, end_s: float) -> str:
    return f"{key}: {time_s:.10g} s leaves no tick before the end at {end_s:.10g} s, so it cannot act"


def _ticks_flown(timed: Timed, scenario: Scenario) -> range:
    window = timed.window(scenario.rate_hz)
    return range(window.start, min(window.stop, scenario.ticks))


def _fault(fault: Fault, scenario: Scenario, vehicle: Vehicle) -> str | None:
    """Return "key: cause" if the fault cannot act, or else None. A strength of zero is allowed."""
    ticks, rate_hz = _ticks_flown(fault, scenario), scenario.rate_hz
    if not ticks:
        return _too_late("start_s", fault.start_s, scenario.duration_s)
    if isinstance(fault, faults.SLOW_STARTERS) and len(ticks) < 2:
        return f"duration_s: it covers one tick at {rate_hz:g} Hz, and needs two to act"
    sensed = isinstance(fault, faults.SensorFault | faults.StandardNoise)
    sensed |= isinstance(fault, faults.LinkFault) and fault.direction == "sensors"
    if sensed and ticks.start and ticks.start + scenario.delay_ticks >= scenario.ticks:
        return f"start_s: no answer to it would be due before the end at {scenario.duration_s:.10g} s"
    match fault:
        case faults.LinkFault(direction="commands") if ticks.stop <= scenario.delay_ticks:
            return f"duration_s: it ends before the first command is due, at tick {scenario.delay_ticks}"
        case faults.SensorRate() if fault.rate_hz >= rate_hz:
            return f"rate_hz: {fault.rate_hz:g} Hz is not below the flight's {rate_hz:g} Hz, so it cannot act"
        case faults.ActuatorRateLimit():
            own = vehicle.actuators.rate_limits()[fault.actuator == "elevator"]
            if (fault.rate_per_s or math.radians(fault.rate_deg_s or 0)) > own:
                key = "rate_per_s" if fault.actuator == "phi" else "rate_deg_s"
                return f"{key}: it is above the actuator's own rate limit, so it cannot act"
        case faults.FuelBurn() if scenario.fuel <= vehicle.fuel.level[0]:
            return "per_s: the flight starts at the vehicle's lowest fuel level, so there is none to burn"
        case faults.CoefficientStep() if fault.factor != 1:
            return _scaling(fault, scenario, vehicle)
        case Broadband() if not 4 <= fault.period_ticks(rate_hz) <= MAX_PERIOD_TICKS:
            return f"period_s: expected 4 to {MAX_PERIOD_TICKS:,} ticks"
        case Multisine() | Broadband() if 4 * fault.high_hz > rate_hz:
            return "high_hz: must be at most a quarter of rate_hz"
    return None


def _scaling(step: faults.CoefficientStep, scenario: Scenario, vehicle: Vehicle) -> str | None:
    name = step.coefficient.partition(".")[0]
    if name in vehicle.grids():
        return None if name == step.coefficient else f"coefficient: {name} has a table; scale it whole"
    name = name.removesuffix("_per_phi")
    if getattr(vehicle.networks, name, None):
        return None if name == step.coefficient else f"coefficient: {name} is a network; scale it whole"
    values = [value for each in COEFFICIENTS for value in getattr(vehicle.coefficients, each).flat()]
    added = {one.terms()[0] for one in scenario.faults if isinstance(one, faults.CoefficientStep) and one.add}
    if not any(values[term] or term in added for term in step.terms()):
        return f"scale: {step.coefficient} is zero in this vehicle, so scaling it cannot act"
    return None


def _requirement(requirement: Requirement, scenario: Scenario) -> str | None:
    ticks, signal = _ticks_flown(requirement, scenario), lookup(requirement.signal)
    if not ticks:
        return _too_late("start_s", requirement.start_s, scenario.duration_s)
    if requirement.duration_s and requirement.window(scenario.rate_hz).stop > scenario.ticks:
        return f"duration_s: its window runs past the end at {scenario.duration_s:.10g} s; shorten it"
    if requirement.settle_s is not None and requirement.settle_s * scenario.rate_hz >= len(ticks):
        return f"settle_s: it is not shorter than the {len(ticks) / scenario.rate_hz:.10g} s that are watched"
    sensed = any(isinstance(fault, faults.SensorFault | faults.StandardNoise) for fault in scenario.faults)
    if signal.source in MEASURED and not sensed:
        return f"signal: without a sensor fault there is no {signal.name}; name the true state"
    return None
