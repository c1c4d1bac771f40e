from enum import IntEnum

from plant_server.world.stimuli import Stimuli

NEVER: int

class Offer(IntEnum):
    SETTLED = 0
    PENDING = 1
    TOO_LATE = 2

class Steering:
    hold_at: int
    held: bool
    outcome: Offer
    def hold(self, tick: int) -> None: ...
    def propose(self, tick: int, stimuli: Stimuli, earlier: Stimuli) -> None: ...
