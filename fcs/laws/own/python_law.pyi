from collections.abc import Callable
from typing import Any

from fcs.laws.law import Law
from fcs.link.handshake import Welcome

class PythonLaw(Law):
    law: Any
    def __init__(
        self,
        session: Welcome,
        factory: Callable[..., object],
        settings: dict[str, Any],
        signals: tuple[str, ...] = (),
    ) -> None: ...
