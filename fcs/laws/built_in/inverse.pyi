from typing import Any

from fcs.laws.built_in.identifier import Identifier
from fcs.laws.law import Law
from fcs.link.handshake import Welcome

class Dnn(Law):
    model: Identifier
    def __init__(self, session: Welcome, model: Identifier, gains: dict[str, Any]) -> None: ...
