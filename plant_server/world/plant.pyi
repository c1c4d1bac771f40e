from plant_server.vehicle.dynamics import Dynamics
from plant_server.vehicle.spec import Vehicle
from plant_server.vehicle.trim import Trim
from plant_server.world.stimuli import Stimulus

class Plant:
    def __init__(
        self,
        vehicle: Vehicle,
        fuel: float,
        trim: Trim,
        rate_hz: float,
        reference: object,
        stimuli: list[Stimulus],
        offset: dict[str, float],
    ) -> None: ...
    def apply_faults_until(self, tick: int) -> tuple[Dynamics, list[float]]: ...
