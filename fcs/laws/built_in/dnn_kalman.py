"""`dnn-kalman`: the network trained by Kalman filters. See docs/dnn-kalman.md."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import asdict

from fcs.laws.built_in.network import LOOP_GAINS, Rows, rows
from fcs.laws.law import Law
from fcs.laws.spec import built_in
from fcs.link.handshake import Welcome
from fcs.signals import OUTPUTS
from fcs.tables import TomlTable

Slope = Annotated[float, Meta(ge=-1e6, le=1e6)]
Size = Annotated[float, Meta(ge=1e-6, le=1e6)]
Gain = Annotated[float, Meta(ge=0, le=1e6)]

LONGEST_DELAY_S, LONGEST_LAG_S = 0.13, 0.05

SLOPES = (
    *("pitch_by_alpha", "pitch_by_elevator", "pitch_by_phi", "gamma_by_alpha", "gamma_by_elevator"),
    *("speed_by_alpha", "speed_by_elevator", "speed_by_phi"),
)
BIASES = ("gamma_bias_rad", "alpha_bias_rad", "pitch_rate_bias_rad_s")
GYRO_SLOPES = ("gyro_by_eta1_rate", "gyro_by_eta2_rate", "gyro_by_eta3_rate")
LEARNT = (*SLOPES, "delay_s", *BIASES, *GYRO_SLOPES, "gyro_lag_s")  # in the order of law.pyx
SIGNALS = tuple(name + ending for name in LEARNT for ending in ("", "_sd"))


class DnnKalmanSettings(TomlTable, frozen=True):
    # Starting values of the learnt parameters:
    pitch_by_alpha: Slope = 0.0
    pitch_by_elevator: Slope = -10.0
    pitch_by_phi: Slope = 0.0
    gamma_by_alpha: Size = 0.2
    gamma_by_elevator: Slope = 0.0
    speed_by_alpha: Slope = 0.0
    speed_by_elevator: Slope = -56.0
    speed_by_phi: Slope = 46.0
    delay_s: Annotated[float, Meta(ge=0, le=LONGEST_DELAY_S)] = 0.03
    gyro_by_modes: tuple[Slope, Slope, Slope] = (0.0, 0.0, 0.0)
    gyro_lag_s: Annotated[float, Meta(ge=0, le=LONGEST_LAG_S)] = 0.0
    modes_rad_s: tuple[Size, Size, Size] = (20.0, 50.0, 100.0)
    slopes_at_ft_s: Gain = 0.0  # the speed at which the slopes are valid; 0 means the speed at engagement
    slopes_at_ft: Slope = 0.0  # the altitude at which they are valid; 0 means the altitude at engagement
    uncertainty: Annotated[float, Meta(ge=0, le=10)] = 1.0
    learning: bool = True
    probe: Gain = 0.0023  # rad/s^2

    engine_rad_s: Size = 20.0
    elevator_rad_s: Size = 60.0
    elevator_rate_deg_s: Size = 100.0

    k_velocity: Gain = 8.5
    k_altitude: Gain = 2.0
    k_gamma: Gain = 1.6
    k_alpha: Gain = 5.2
    k_pitch_rate: Gain = 14.0

    initial_error: Rows = 0.0  # x - x_hat at the first measurement

    def __post_init__(self) -> None:
        for name in ("speed_by_phi", "pitch_by_elevator"):
            if abs(getattr(self, name)) < 1e-6:
                raise ValueError(f"{name}: it is inverted, so it cannot be zero")

    def build(self, session: Welcome) -> Law:
        from fcs.laws.built_in.kalman.law import DnnKalman  # so that the other laws start without it

        return DnnKalman(session, self, asdict(self), rows(self.initial_error))


SPEC = built_in(
    "dnn-kalman",
    DnnKalmanSettings,
    needs=OUTPUTS,
    live=(*LOOP_GAINS, "probe"),
    estimates=True,
    signals=SIGNALS,
)
