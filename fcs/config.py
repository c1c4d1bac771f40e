"""The settings file that `hil config` writes and `fcs --config` reads."""

from typing import Any, Literal

from msgspec import field

from fcs.realtime.scheduling import Realtime
from fcs.tables import TomlTable


class Config(TomlTable, frozen=True):
    version: Literal[1] = 1
    controller: dict[str, Any] = field(default_factory=dict)
    realtime: Realtime = Realtime()
