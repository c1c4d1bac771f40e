"""`lqr`. Its settings are designed by `hil`, from a vehicle."""

from typing import Annotated

from msgspec import Meta

from fcs.laws.built_in.regulators import Lqr
from fcs.laws.spec import built_in
from fcs.link.handshake import Welcome
from fcs.signals import STATES
from fcs.tables import Finite, TomlTable

GainRow = Annotated[tuple[Finite, ...], Meta(min_length=7, max_length=7)]


class LqrSettings(TomlTable, frozen=True):
    gain: tuple[GainRow, GainRow]
    thrust_gain: Finite  # ft/s^2 per unit of phi, for the feed-forward

    def __post_init__(self) -> None:
        if not self.thrust_gain:
            raise ValueError("thrust_gain: it is inverted, so it cannot be zero")

    def build(self, session: Welcome) -> Lqr:
        return Lqr(session, self.gain, self.thrust_gain)


SPEC = built_in("lqr", LqrSettings, needs=STATES[:5], live=LqrSettings.__struct_fields__)
