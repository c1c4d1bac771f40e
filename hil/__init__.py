"""The engineer's bench. Its Python API is hil/api.py, described in docs/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fcs import __version__ as __version__

if TYPE_CHECKING:
    from hil.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        # The `hil` command imports this package too, and must start without NumPy.
        if name == "__all__" or (not name.startswith("_") and name in import_module("hil.api").__all__):
            return getattr(import_module("hil.api"), name)
        raise AttributeError(f"module 'hil' has no attribute {name!r}")
