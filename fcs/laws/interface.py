"""What a user's Python law is given. See docs/own-controller.md."""

from typing import NamedTuple


class Measurement(NamedTuple):
    tick: int
    time_s: float
    state: tuple[float, ...]  # the last valid value of each state; nan before its first
    valid: tuple[bool, ...]  # whether that value is of this tick


class Reference(NamedTuple):
    velocity_ft_s: float
    velocity_rate: float
    velocity_accel: float
    altitude_ft: float
    altitude_rate: float
    altitude_accel: float
