"""`dnn-paper`: the network and the inverse as the paper prints them."""

import math

from msgspec import field

from fcs.laws.built_in.identifier import Identifier
from fcs.laws.built_in.inverse import Dnn
from fcs.laws.built_in.network import (
    ALTITUDE,
    VELOCITY,
    N,
    NetworkSettings,
    Rates,
    Rows,
    product,
    rows,
)
from fcs.laws.spec import built_in
from fcs.link.handshake import Welcome
from fcs.tables import NonNegative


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
        return Dnn(session, Identifier(session, network, self._weights(), rows(self.beta)), gains)


LIVE = ("k_velocity", "k_altitude", "eta", "lambda", "p", "injection")
SPEC = built_in("dnn-paper", PaperSettings, live=LIVE, needs=("velocity_ft_s", "altitude_ft"), estimates=True)
