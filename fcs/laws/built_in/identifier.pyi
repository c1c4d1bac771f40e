from typing import Any

from fcs.link.handshake import Welcome

class Identifier:
    def __init__(
        self, session: Welcome, network: dict[str, Any], weights: list[list[float]], beta: list[float]
    ) -> None: ...
