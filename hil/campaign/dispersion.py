"""Case number n of a scenario: it depends on the scenario's seed and on n alone."""

import math
import random
from collections.abc import Callable

from msgspec.structs import asdict, replace

from plant_server.scenario.spec import Scenario
from plant_server.vehicle.networks import LEARNED, Network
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
    networks = {
        name: _scaled(network, lambda: factor(spread.coefficients))
        for name in LEARNED
        if (network := getattr(vehicle.networks, name))
    }
    inertias = tuple(inertia * value for value in vehicle.fuel.inertia_slug_ft2)
    return (
        replace(scenario, fuel=fuel, seed=seed, faults=tuple(map(moved, scenario.faults))),
        replace(
            vehicle,
            fuel=replace(vehicle.fuel, inertia_slug_ft2=inertias),
            coefficients=replace(vehicle.coefficients, **tables),
            networks=replace(vehicle.networks, **networks, anchors=()),
        ),
    )


def _scaled(network: Network, factor: Callable[[], float]) -> Network:
    """Its value at its centre, and its slope by each input. Single weights nearly cancel, so they stay."""
    units = zip(network.output, network.bias, strict=True)
    at_centre = network.offset + sum(output / 2 * (1 + math.tanh(bias / 2)) for output, bias in units)
    offset = network.offset + (factor() - 1) * at_centre
    return replace(network, offset=offset, scale=tuple(scale / factor() for scale in network.scale))
