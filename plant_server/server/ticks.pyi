from enum import IntEnum

from fcs.link.wire import Wire
from fcs.realtime.clock import Clock
from plant_server.flight.flight import Flight
from plant_server.flight.histogram import Histogram
from plant_server.scenario.spec import Scenario

class Outcome(IntEnum):
    GO_ON = 0
    ENDED = 1
    MESSAGE = 2
    SILENT = 3
    TIMED_OUT = 4

class PlantLoop:
    round_trip: Histogram
    lateness: Histogram
    execution: Histogram
    slips: int
    lost_ns: int
    stalls: int
    stall_ns: int
    stall_tick: int
    running: bool
    def __init__(
        self, flight: Flight, wire: Wire, clock: Clock, scenario: Scenario, realtime: bool
    ) -> None: ...
    def admit(self, session: int, signals: tuple[str, ...]) -> None: ...
    def dismiss(self, freeze: bool) -> None: ...
    def be_patient(self, wait_s: float) -> None: ...
    def run(self) -> Outcome: ...
    def take_bad_message(self) -> tuple[bytes, int, bool, int, int] | None: ...
    def take_farewell(self) -> tuple[bytes, int, bool, int, int] | None: ...
    def settle(self) -> None: ...
    def wait_for_owner(self) -> bool: ...
