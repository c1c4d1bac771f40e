"""The engineer's bench. Its Python API is described in docs/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fcs import __version__
from fcs.errors import InputError

if TYPE_CHECKING:
    from hil.api import (
        Campaign,
        Replay,
        Run,
        Tuning,
        identify,
        linearize,
        open_campaign,
        open_run,
        replay,
        run,
        run_campaign,
        state_space,
        trim,
        tune,
    )

__all__ = [
    "Campaign",
    "InputError",
    "Replay",
    "Run",
    "Tuning",
    "__version__",
    "identify",
    "linearize",
    "open_campaign",
    "open_run",
    "replay",
    "run",
    "run_campaign",
    "state_space",
    "trim",
    "tune",
]


def __getattr__(name: str) -> Any:
    # The `hil` command imports this package too, and must start without NumPy.
    if name in __all__:
        return getattr(import_module("hil.api"), name)
    raise AttributeError(f"module 'hil' has no attribute {name!r}")
