"""`dnn`: the paper's network and inverse, with the departures of docs/control.md."""

from typing import Annotated

from msgspec import Meta

from fcs.laws.built_in.identifier import Identifier
from fcs.laws.built_in.inverse import Dnn
from fcs.laws.built_in.network import (
    LOOP_GAINS,
    PITCH_RATE,
    VELOCITY,
    Divisor,
    Divisors,
    N,
    NetworkSettings,
    Rates,
    product,
    rows,
)
from fcs.laws.spec import built_in
from fcs.link.handshake import Welcome
from fcs.tables import Finite, NonNegative

NEEDS = ("velocity_ft_s", "gamma_rad", "altitude_ft", "pitch_rate_rad_s")


class DnnSettings(NetworkSettings, frozen=True):
    """Settings of `dnn`, the default law."""

    # The law's only prior knowledge of the vehicle:
    thrust_gain: Finite = 46.0  # ft/s^2 per unit of phi
    pitch_gain: Finite = -22.0  # rad/s^2 per rad of elevator; overstated to gain delay margin
    lift_slope: Divisor = 0.2  # rad/s of gamma per rad of alpha
    drag_slope: Finite = -56.0  # ft/s^2 per rad of elevator
    lag_s: NonNegative = 0.059  # the engine's lag

    k_velocity: NonNegative = 5.6
    k_altitude: NonNegative = 0.65
    k_gamma: NonNegative = 0.86
    k_alpha: NonNegative = 2.0
    k_pitch_rate: NonNegative = 31.0

    bandwidth_rad_s: Rates = (3.8, 16.0, 20.0, 20.0, 12.0, 60.0, 60.0, 60.0, 60.0, 60.0, 60.0)
    damping: Rates = (0.56, 2.5, 1.0, 1.0, 0.59, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0)  # L = 2 damping bandwidth
    weight_learning: Rates = 1.0  # eta, relative to the rate that the bandwidth implies
    beta_learning: Rates = 0.01  # lambda, relative in the same way
    leakage_per_s: NonNegative = 0.005  # pulls the weights back to their starting values
    projection: Annotated[float, Meta(ge=1, le=1e6)] = 4.0
    scale: Divisors = (1e4, 0.5, 5e4, 1.0, 2.0, 10.0, 200.0, 2.0, 100.0, 1.0, 100.0)

    def __post_init__(self) -> None:
        for name in ("thrust_gain", "pitch_gain"):
            if getattr(self, name) == 0:
                raise ValueError(f"{name}: it is inverted, so it cannot be zero")

    def build(self, session: Welcome) -> Dnn:
        b = rows(self.b)
        phi_squared, psi = N * (self.m1 / 2) ** 2, self.m2 / 2 + self.k  # at the centre of the sigmoids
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
        gains = {name.removeprefix("k_"): getattr(self, name) for name in LOOP_GAINS}
        gains |= {"cascade": True, "lift_slope": self.lift_slope}
        return Dnn(session, Identifier(session, network, self._weights(), beta), gains)


LIVE = (*LOOP_GAINS, "bandwidth_rad_s", "damping", "weight_learning", "beta_learning", "leakage_per_s")
SPEC = built_in("dnn", DnnSettings, needs=NEEDS, live=LIVE, estimates=True)
