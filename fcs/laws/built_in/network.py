"""The settings of the network that `dnn` and `dnn-paper` share."""

import math
from typing import Annotated, Any

from msgspec import Meta

from fcs.signals import STATES
from fcs.tables import Finite, NonNegative, TomlTable

N = len(STATES)
VELOCITY, ALTITUDE, PITCH_RATE = 0, 2, 4
LOOP_GAINS = ("k_velocity", "k_altitude", "k_gamma", "k_alpha", "k_pitch_rate")

# Beyond -10 /s, forward Euler would be unstable at the lowest rate.
Pole = Annotated[float, Meta(ge=-10, lt=0)]
Divisor = Annotated[float, Meta(ge=1e-9, le=1e12)]
ELEVEN = Meta(min_length=N, max_length=N)
Vector = Annotated[tuple[Finite, ...], ELEVEN]
# One number stands for the same number in every row.
Rows = Finite | Vector
Poles = Pole | Annotated[tuple[Pole, ...], ELEVEN]
Divisors = Divisor | Annotated[tuple[Divisor, ...], ELEVEN]
Rates = NonNegative | Annotated[tuple[NonNegative, ...], ELEVEN]


def rows(value: float | tuple[float, ...]) -> list[float]:
    return list(value) if isinstance(value, tuple) else [value] * N


def product(*factors: float | tuple[float, ...]) -> list[float]:
    return [math.prod(row) for row in zip(*map(rows, factors), strict=True)]


class NetworkSettings(TomlTable, frozen=True):
    a: Poles = -0.001
    b: Divisors = 0.1
    m1: Divisor = 0.5
    m2: NonNegative = 1.3
    k: Divisor = 0.4
    weights: Finite | Annotated[tuple[Vector, ...], ELEVEN] = 0.0  # W(0)
    initial_error: Rows = 0.0  # x - x_hat at the first measurement

    def _network(self, **particular: Any) -> dict[str, Any]:
        shared = {"a": rows(self.a), "b": rows(self.b), "initial_error": rows(self.initial_error)}
        return {"m1": self.m1, "m2": self.m2, "k": self.k} | shared | particular

    def _weights(self) -> list[list[float]]:
        return [
            rows(row) for row in (self.weights if isinstance(self.weights, tuple) else [self.weights] * N)
        ]
