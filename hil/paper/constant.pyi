from collections.abc import Sequence

from fcs.laws.law import Law
from fcs.link.handshake import Welcome

class ConstantInput(Law):
    def __init__(self, session: Welcome, identifier: Law, held: Sequence[float]) -> None: ...
