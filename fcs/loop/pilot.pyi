from typing import Any

from fcs.laws.law import Law
from fcs.link.handshake import Welcome

class Pilot:
    law: Law
    def __init__(self, law: Law, session: Welcome) -> None: ...
    def step(self, frame: dict[str, Any]) -> dict[str, Any]: ...
    def repeat(self, frames: list[dict[str, Any]], count: int) -> None: ...
