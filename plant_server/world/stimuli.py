"""The compiled form of everything that a scenario schedules."""

from dataclasses import dataclass, field
from typing import NamedTuple

from plant_server.world.schedule import Effect

FOREVER = 2**62


class Stimulus(NamedTuple):
    """An effect on one channel. The meaning of `a` and `b` is given where each effect is applied."""

    effect: Effect
    channel: int = 0
    a: float = 0.0
    b: float = 0.0
    start: int = 0
    end: int = FOREVER
    stream: int = 0
    memory: float = 0.0
    table: bytes = b""

    @property
    def identity(self) -> tuple[object, ...]:
        """What stays the same when a scenario is amended in flight."""
        return self.effect, self.channel, self.a, self.b, self.start


@dataclass(frozen=True)
class Stimuli:
    """A scenario's stimuli, grouped by the part of the simulation that applies them."""

    downlink: list[Stimulus] = field(default_factory=list)
    uplink: list[Stimulus] = field(default_factory=list)
    sensors: list[Stimulus] = field(default_factory=list)
    vehicle: list[Stimulus] = field(default_factory=list)
