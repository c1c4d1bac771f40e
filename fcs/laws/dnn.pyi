from typing import Any

from fcs.laws.law import Law
from fcs.link.handshake import Welcome

class Dnn(Law):
    weights: list[list[float]]
    betas: list[float]
    def __init__(
        self,
        session: Welcome,
        network: dict[str, Any],
        gains: dict[str, Any],
        weights: list[list[float]],
        beta: list[float],
    ) -> None: ...
