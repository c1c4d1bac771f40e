"""Case number n of a scenario: it depends on the scenario's seed and on n alone."""

import random

from msgspec.structs import asdict, replace

from plant_server.flight.scenario import Scenario
from plant_server.vehicle.spec import Vehicle
from plant_server.world.faults import AnyFault, SensorNoise, StandardNoise


def disperse(scenario: Scenario, vehicle: Vehicle, case: int) -> tuple[Scenario, Vehicle]:
    """The controller stays as it is, so it is not told of the changes."""
    spread = scenario.dispersion
    draw = random.Random(f"{scenario.seed} {case}").random  # its sequence is the same in every Python

    def factor(share: float) -> float:
        return 1 + share * (2 * draw() - 1)

    def moved(fault: AnyFault) -> AnyFault:
        noise, shift_s = factor(spread.noise), spread.fault_start_s * draw()
        if isinstance(fault, StandardNoise):
            return replace(fault, scale=noise * fault.scale)
        if isinstance(fault, SensorNoise):
            return replace(fault, sigma=noise * fault.sigma)
        return replace(fault, start_s=fault.start_s + shift_s)

    fuel, seed, inertia = (
        spread.fuel[int(draw() * len(spread.fuel))],
        int(draw() * 2**53),
        factor(spread.inertia),
    )
    tables = {
        name: replace(
            table,
            **{
                term: tuple(c * factor(spread.coefficients) for c in row)
                for term, row in asdict(table).items()
            },
        )
        for name, table in asdict(vehicle.coefficients).items()
    }
    inertias = tuple(inertia * value for value in vehicle.fuel.inertia_slug_ft2)
    return (
        replace(scenario, fuel=fuel, seed=seed, faults=tuple(map(moved, scenario.faults))),
        replace(
            vehicle,
            fuel=replace(vehicle.fuel, inertia_slug_ft2=inertias),
            coefficients=replace(vehicle.coefficients, **tables),
        ),
    )
