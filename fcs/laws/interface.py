"""What a user's Python law is given. See docs/own-controller.md."""

from typing import NamedTuple

from fcs.link.handshake import PROTOCOL, Welcome

# A session for trying a law out with no plant.
REHEARSAL = Welcome(PROTOCOL, 0, "lockstep", 1000.0, 1, 0, (0.26, 0.11), (0.05, -0.35), (1.5, 0.35))


class Measurement(NamedTuple):
    tick: int
    time_s: float
    state: tuple[float, ...]  # the last valid value of each state; nan before its first
    valid: tuple[bool, ...]  # whether each value was measured on this tick


class Reference(NamedTuple):
    velocity_ft_s: float
    velocity_rate: float
    velocity_accel: float
    altitude_ft: float
    altitude_rate: float
    altitude_accel: float
