"""Draws the cases of a campaign. Case n depends only on the scenario's seed and on n."""

import math
import random

import numpy as np
from msgspec.structs import asdict, replace

from fcs.errors import InputError
from fcs.link.handshake import MAX_DELAY_TICKS
from hil.campaign.cases import Case
from plant_server.scenario import checks
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import Dispersion, Scenario
from plant_server.vehicle.networks import INPUTS, LEARNED, Network
from plant_server.vehicle.spec import MAX_FREQUENCY_RAD_S, Coefficient, Vehicle
from plant_server.vehicle.tables import Grid
from plant_server.world.faults import AnyFault, FuelBurn, SensorNoise, StandardNoise

FACTOR = "factor."  # starts the name of each draw that scales something
MODES = ("mode1_rad_s", "mode2_rad_s", "mode3_rad_s")
NOISES = (StandardNoise, SensorNoise)


class Draws:
    """Draws uniform numbers in a fixed order, and records by name each draw that changes something."""

    def __init__(self, seed: str, noted: dict[str, float]) -> None:
        self.uniform = random.Random(seed).random  # its sequence is the same in every Python
        self.noted = noted

    def scaled(self, name: str, value: float, share: float) -> float:
        factor = 1 + share * (2 * self.uniform() - 1)
        if share and value:
            self.noted[FACTOR + name] = factor
        return value * factor


def disperse(scenario: Scenario, vehicle: Vehicle, case: int) -> Case:
    """Return the dispersed case of that number. The controller keeps its nominal settings."""
    spread, noted = scenario.dispersion, dict[str, float]()
    draws = Draws(f"{scenario.seed} {case}", noted)
    fuel, seed = spread.fuel[int(draws.uniform() * len(spread.fuel))], int(draws.uniform() * 2**53)
    vehicle = _airframe(vehicle, spread, draws)
    faults = [_fault(f"faults[{index}]", one, spread, draws) for index, one in enumerate(scenario.faults)]
    if fuel <= vehicle.fuel.level[0]:  # a scenario that burns fuel from an empty tank would be refused
        faults = [fault for fault in faults if not isinstance(fault, FuelBurn)]
    # The hardware has its own random stream, so that its draws do not depend on the number of faults.
    draws = Draws(f"{scenario.seed} {case} hardware", noted)
    vehicle = _hardware(vehicle, spread, draws)
    delay_ticks = scenario.delay_ticks + int(draws.uniform() * (spread.delay_ticks + 1))
    if spread.delay_ticks:
        noted["delay_ticks"] = delay_ticks
    return Case(
        replace(scenario, fuel=fuel, seed=seed, faults=tuple(faults), delay_ticks=delay_ticks), vehicle, noted
    )


def check(plan: Plan) -> None:
    """Refuse a dispersion that does nothing, or that can draw a case which cannot be flown as written."""
    scenario, vehicle, spread = plan.scenario, plan.vehicle, plan.scenario.dispersion
    levels, actuators = vehicle.fuel.level, vehicle.actuators
    timed = [not isinstance(fault, NOISES) for fault in scenario.faults]
    fastest_mode = max(max(getattr(vehicle.fuel, mode)) for mode in MODES)
    fastest_actuator = max(actuators.phi.frequency_rad_s, actuators.elevator.frequency_rad_s)
    too_fast = f"it can exceed the limit of {MAX_FREQUENCY_RAD_S:,} rad/s"
    for key, wrong, cause in (
        (
            "fuel",
            not levels[0] <= min(spread.fuel) <= max(spread.fuel) <= levels[-1],
            f"the vehicle's table covers {levels[0]:g} to {levels[-1]:g}",
        ),
        ("noise", spread.noise and all(timed), "there is no noise among the faults, so it cannot act"),
        (
            "fault_start_s",
            spread.fault_start_s and not any(timed),
            "there is no fault to move, so it cannot act",
        ),
        ("mode_frequencies", fastest_mode * (1 + spread.mode_frequencies) > MAX_FREQUENCY_RAD_S, too_fast),
        (
            "actuator_bandwidths",
            fastest_actuator * (1 + spread.actuator_bandwidths) > MAX_FREQUENCY_RAD_S,
            too_fast,
        ),
        (
            "delay_ticks",
            scenario.delay_ticks + spread.delay_ticks > MAX_DELAY_TICKS,
            f"it can exceed the limit of {MAX_DELAY_TICKS:,} ticks",
        ),
    ):
        if wrong:
            raise InputError(f"{plan.source}: dispersion.{key}: {cause}")
    extreme = replace(scenario, fuel=max(spread.fuel), delay_ticks=scenario.delay_ticks + spread.delay_ticks)
    checks.check(extreme, vehicle, f"{plan.source}, as dispersed")
    latest = tuple(
        replace(fault, start_s=fault.start_s + spread.fault_start_s * moves)
        for fault, moves in zip(scenario.faults, timed, strict=True)
    )
    checks.check(
        replace(extreme, faults=latest), vehicle, f"{plan.source}: dispersion.fault_start_s at its most"
    )


def _airframe(vehicle: Vehicle, spread: Dispersion, draws: Draws) -> Vehicle:
    def coefficient(name: str, table: Coefficient) -> Coefficient:
        terms = {
            term: tuple(
                draws.scaled(f"{name}.{term}[{i}]", c, spread.coefficients) for i, c in enumerate(row)
            )
            for term, row in asdict(table).items()
        }
        return replace(table, **terms)

    inertia = draws.scaled("inertia", 1.0, spread.inertia)
    tables = {name: coefficient(name, table) for name, table in asdict(vehicle.coefficients).items()}
    networks = {
        name: _network(name, network, spread.coefficients, draws)
        for name in LEARNED
        if (network := getattr(vehicle.networks, name))
    }
    return replace(
        vehicle,
        fuel=replace(
            vehicle.fuel, inertia_slug_ft2=tuple(inertia * one for one in vehicle.fuel.inertia_slug_ft2)
        ),
        coefficients=replace(vehicle.coefficients, **tables),
        networks=replace(vehicle.networks, **networks, anchors=()),
        tables={name: _grid(name, grid, spread.coefficients, draws) for name, grid in vehicle.grids().items()}
        or None,
    )


def _grid(name: str, grid: Grid, share: float, draws: Draws) -> Grid:
    """Disperse a table: scale its value at the grid point nearest zero, and its change along each input."""
    values = grid.array()
    origin = [slice(nearest := int(np.abs(axis).argmin()), nearest + 1) for axis in grid.axes]
    base = values[tuple(origin)]
    moved = values + (draws.scaled(f"{name}.table", 1.0, share) - 1) * base
    for index, by in enumerate(grid.inputs):
        change = values[(*origin[:index], slice(None), *origin[index + 1 :])] - base
        moved = moved + (draws.scaled(f"{name}.table.{by}", 1.0, share) - 1) * change
    return replace(grid, values=moved.astype("<f8").tobytes())


def _network(name: str, network: Network, share: float, draws: Draws) -> Network:
    """Disperse a network: scale its value at its centre, and its slope with each input.

    Individual weights are not dispersed, because they nearly cancel one another.
    """
    units = zip(network.output, network.bias, strict=True)
    at_centre = network.offset + sum(output / 2 * (1 + math.tanh(bias / 2)) for output, bias in units)
    offset = network.offset + (draws.scaled(f"{name}.centre", 1.0, share) - 1) * at_centre
    slopes = (draws.scaled(f"{name}.{by}", 1.0, share) for by in INPUTS)
    scale = tuple(scale / slope for scale, slope in zip(network.scale, slopes, strict=True))
    return replace(network, offset=offset, scale=scale)


def _fault(key: str, fault: AnyFault, spread: Dispersion, draws: Draws) -> AnyFault:
    noise = draws.scaled(f"{key}.noise", float(isinstance(fault, NOISES)), spread.noise)
    start_s = fault.start_s + spread.fault_start_s * draws.uniform()
    if isinstance(fault, StandardNoise):
        return replace(fault, scale=noise * fault.scale)
    if isinstance(fault, SensorNoise):
        return replace(fault, sigma=noise * fault.sigma)
    if spread.fault_start_s:
        draws.noted[f"{key}.start_s"] = start_s
    return replace(fault, start_s=start_s)


def _hardware(vehicle: Vehicle, spread: Dispersion, draws: Draws) -> Vehicle:
    modes = {}
    for mode in MODES:
        factor = draws.scaled(mode.replace("rad_s", "frequency"), 1.0, spread.mode_frequencies)
        modes[mode] = tuple(factor * value for value in getattr(vehicle.fuel, mode))
    actuators = {
        name: replace(
            one,
            frequency_rad_s=draws.scaled(
                f"{name}_bandwidth", one.frequency_rad_s, spread.actuator_bandwidths
            ),
        )
        for name, one in asdict(vehicle.actuators).items()
    }
    return replace(
        vehicle, fuel=replace(vehicle.fuel, **modes), actuators=replace(vehicle.actuators, **actuators)
    )
