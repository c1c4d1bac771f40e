from fcs.laws.interface import Measurement, Reference
from fcs.link.handshake import Welcome
from plant_server.flight.flight import Flight

class Stick:
    observation: tuple[Measurement, Reference] | None
    def __init__(self, flight: Flight, session: Welcome) -> None: ...
    def send(self, phi: float, elevator_rad: float) -> tuple[Measurement, Reference] | None: ...
