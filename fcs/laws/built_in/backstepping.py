"""`backstepping`. The settings without a default are designed by `hil`, from a vehicle."""

from msgspec.structs import asdict, fields

from fcs.laws.built_in.regulators import Backstepping
from fcs.laws.spec import built_in
from fcs.link.handshake import Welcome
from fcs.signals import STATES
from fcs.tables import Finite, NonNegative, Positive, TomlTable


class BacksteppingSettings(TomlTable, frozen=True):
    speed_by_gamma: Finite
    speed_by_alpha: Finite
    speed_by_phi: Finite
    speed_by_elevator: Finite
    gamma_by_alpha: Positive
    pitch_by_alpha: Finite
    pitch_by_phi: Finite
    pitch_by_elevator: Finite

    k_velocity: NonNegative = 7.1
    k_altitude: NonNegative = 0.89
    k_gamma: NonNegative = 1.8
    k_alpha: NonNegative = 9.4
    k_pitch_rate: NonNegative = 9.6
    adapt_velocity: NonNegative = 15.0
    adapt_gamma: NonNegative = 1.6
    adapt_pitch_rate: NonNegative = 1.8
    alpha_filter_rad_s: Positive = 2.5
    pitch_filter_rad_s: Positive = 4.9

    def __post_init__(self) -> None:
        if self.speed_by_phi * self.pitch_by_elevator == self.speed_by_elevator * self.pitch_by_phi:
            raise ValueError(
                "in this model phi and the elevator cannot control speed and pitch independently"
            )

    def build(self, session: Welcome) -> Backstepping:
        return Backstepping(session, asdict(self), asdict(self))


LIVE = tuple(field.name for field in fields(BacksteppingSettings) if not field.required)
SPEC = built_in("backstepping", BacksteppingSettings, needs=STATES[:5], live=LIVE)
