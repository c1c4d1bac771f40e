"""The settings of `dnn` and `dnn-paper`: two ways to set up one identifier and one inverse."""

import math
from typing import Annotated, Any

from msgspec import Meta, field

from fcs.laws.dnn import Dnn
from fcs.link.handshake import Welcome
from fcs.signals import STATES
from fcs.tables import Finite, NonNegative, Table

N = len(STATES)
VELOCITY, ALTITUDE, PITCH_RATE = 0, 2, 4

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


class NetworkSettings(Table, frozen=True):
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


class PaperSettings(NetworkSettings, frozen=True):
    """The law as printed. The paper gives no p, K or initial weights."""

    delta1: NonNegative = 1e-4
    delta2: NonNegative = 1e-4
    eta: Rates = 1.0
    lambda_: Rates = field(default=1.0, name="lambda")
    p: Rates = 500.0
    injection: Rates = 0.0  # L; the paper has none
    beta: Rows = 1.0
    k_velocity: NonNegative = 1.0
    k_altitude: NonNegative = 1.0

    def __post_init__(self) -> None:
        if 0 in (rows(self.beta)[VELOCITY], rows(self.beta)[ALTITUDE]):
            raise ValueError("beta: rows 1 and 3 are inverted, so they cannot start at zero")

    def build(self, session: Welcome) -> Dnn:
        network = self._network(
            phi_slope=rows(self.delta1),
            psi_slope=rows(self.delta2),
            sees_phi=[float(row != ALTITUDE) for row in range(N)],
            sees_elevator=[float(row != VELOCITY) for row in range(N)],
            injection=rows(self.injection),
            weight_rate=product(self.eta, self.p, self.b),
            beta_rate=product(self.lambda_, self.p, self.b),
            beta_low=rows(-math.inf),
            beta_high=rows(math.inf),
            drag_slope=0.0,
            lag_s=0.0,
            leakage_per_s=0.0,
            centred=False,
        )
        gains = dict.fromkeys(("cascade", "gamma", "alpha", "pitch_rate", "lift_slope"), 0.0)
        gains |= {"velocity": self.k_velocity, "altitude": self.k_altitude}
        return Dnn(session, network, gains, self._weights(), rows(self.beta))


class DnnSettings(NetworkSettings, frozen=True):
    """The law that flies."""

    # All that it knows of the vehicle:
    thrust_gain: Finite = 46.0  # ft/s^2 per unit of phi
    pitch_gain: Finite = -22.0  # rad/s^2 per rad of elevator; overstated, which buys delay margin
    lift_slope: Divisor = 0.2  # rad/s of gamma per rad of alpha
    drag_slope: Finite = -56.0  # ft/s^2 per rad of elevator
    lag_s: NonNegative = 0.059  # of the engine

    k_velocity: NonNegative = 5.6
    k_altitude: NonNegative = 0.65
    k_gamma: NonNegative = 0.86
    k_alpha: NonNegative = 2.0
    k_pitch_rate: NonNegative = 31.0

    bandwidth_rad_s: Rates = (3.8, 16.0, 20.0, 20.0, 12.0, 60.0, 60.0, 60.0, 60.0, 60.0, 60.0)
    damping: Rates = (0.56, 2.5, 1.0, 1.0, 0.59, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0)  # L = 2 damping bandwidth
    weight_learning: Rates = 1.0  # eta, relative to what the bandwidth asks for
    beta_learning: Rates = 0.01  # lambda, likewise
    leakage_per_s: NonNegative = 0.005  # of the weights, back to their starting values
    projection: Annotated[float, Meta(ge=1, le=1e6)] = 4.0
    scale: Divisors = (1e4, 0.5, 5e4, 1.0, 2.0, 10.0, 200.0, 2.0, 100.0, 1.0, 100.0)

    def __post_init__(self) -> None:
        for name in ("thrust_gain", "pitch_gain"):
            if getattr(self, name) == 0:
                raise ValueError(f"{name}: it is inverted, so it cannot be zero")

    def build(self, session: Welcome) -> Dnn:
        b = rows(self.b)
        phi_squared, psi = N * (self.m1 / 2) ** 2, self.m2 / 2 + self.k  # at the centre
        p_b = tuple(w**2 / (b_i * phi_squared) for w, b_i in zip(rows(self.bandwidth_rad_s), b, strict=True))
        beta = rows(0.0)
        beta[VELOCITY] = self.thrust_gain / (b[VELOCITY] * psi)
        beta[PITCH_RATE] = self.pitch_gain / (b[PITCH_RATE] * psi)
        bounds = [(value / self.projection, value * self.projection) for value in beta]
        slope = [1 / scale for scale in rows(self.scale)]
        network = self._network(
            phi_slope=slope,
            psi_slope=slope,
            sees_phi=[float(row == VELOCITY) for row in range(N)],
            sees_elevator=[float(row == PITCH_RATE) for row in range(N)],
            injection=product(2.0, self.damping, self.bandwidth_rad_s),
            weight_rate=product(self.weight_learning, p_b),
            beta_rate=product(self.beta_learning, p_b),
            beta_low=[min(pair) for pair in bounds],
            beta_high=[max(pair) for pair in bounds],
            drag_slope=self.drag_slope,
            lag_s=self.lag_s,
            leakage_per_s=self.leakage_per_s,
            centred=True,
        )
        loops = ("velocity", "altitude", "gamma", "alpha", "pitch_rate")
        gains = {name: getattr(self, f"k_{name}") for name in loops}
        gains |= {"cascade": True, "lift_slope": self.lift_slope}
        return Dnn(session, network, gains, self._weights(), beta)
