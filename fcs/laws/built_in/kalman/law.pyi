from typing import Any

from fcs.laws.law import Law
from fcs.link.handshake import Welcome

class DnnKalman(Law):
    def __init__(
        self, session: Welcome, settings: object, gains: dict[str, Any], initial_error: list[float]
    ) -> None: ...
