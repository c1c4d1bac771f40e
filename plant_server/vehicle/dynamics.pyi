from collections.abc import Iterable

from plant_server.vehicle.spec import Vehicle

class Dynamics:
    def __init__(self, vehicle: Vehicle, fuel: float) -> None: ...
    def derivative(self, state: Iterable[float], inputs: Iterable[float]) -> list[float]: ...
