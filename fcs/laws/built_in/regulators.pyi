from collections.abc import Sequence

from fcs.laws.law import Law
from fcs.link.handshake import Welcome

class Lqr(Law):
    def __init__(self, session: Welcome, gain: Sequence[Sequence[float]], thrust_gain: float) -> None: ...

class Backstepping(Law):
    def __init__(self, session: Welcome, model: dict[str, float], steps: dict[str, float]) -> None: ...
