from collections.abc import Sequence

from fcs.laws.law import Law
from fcs.laws.own.library import Library
from fcs.link.handshake import Welcome

class NativeLaw(Law): ...

class CLaw(NativeLaw):
    def __init__(
        self, session: Welcome, library: Library, address: int, settings: Sequence[float], signal_count: int
    ) -> None: ...
    def retune(self, symbol: str, settings: list[float]) -> None: ...

def describe(address: int) -> tuple[int, list[tuple[str, float]], list[str]]: ...
