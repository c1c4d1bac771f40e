from collections.abc import Sequence

from fcs.laws.own.library import Library
from fcs.laws.own.native import NativeLaw
from fcs.link.handshake import Welcome

class FmuLaw(NativeLaw):
    def __init__(
        self,
        session: Welcome,
        library: Library,
        version: int,
        functions: Sequence[int],
        token: bytes,
        resources: bytes,
        inputs: Sequence[tuple[int, int]],
        outputs: Sequence[int],
    ) -> None: ...
    def read_singles(self, getter: int, count: int) -> None: ...
    def set_parameter(self, setter: str, reference: int, address: int) -> None: ...
