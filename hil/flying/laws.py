"""The law that a user asks the bench for: a name, a file or a class."""

import subprocess
import sys
from collections.abc import Callable
from functools import reduce
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

from fcs.errors import InputError
from fcs.laws import catalogue
from fcs.laws.spec import LawSpec
from hil.flying.children import ending

AnyLaw = str | PathLike[str] | type
Finder = Callable[[str, object], LawSpec]


class Asked(NamedTuple):
    name: str | None = None
    unnamed: type | None = None  # a class that no other process could import by its name

    def find(self, name: str, source: object) -> LawSpec:
        if self.unnamed and name == self.name:
            from fcs.laws.own import python

            return python.of_class(self.unnamed)
        return find(name, source)


def asked(law: AnyLaw | None) -> Asked:
    """Normalise a `law` argument.

    A class in an importable module is passed by name, so that other processes can load it too.
    """
    if law is None or isinstance(law, str | PathLike):
        return Asked(None if law is None else fspath(law))
    if not isinstance(law, type):
        raise InputError(f"law: expected a name, a file or a class, got {law!r:.80}")
    name = f"{law.__module__}:{law.__qualname__}"
    module: Any = sys.modules.get(law.__module__)
    found = reduce(lambda owner, part: getattr(owner, part, None), law.__qualname__.split("."), module)
    if not found or law.__module__ not in catalogue.files(name):
        return Asked(name, law)
    from fcs.laws.own import python

    if not python.matches_source(law, name):
        raise InputError(
            f"law: the class {name} differs from its file, since one of them has been changed; "
            f"to fly the file, import the class again or give law={name!r}"
        )
    return Asked(name)


def find(name: str, source: object) -> LawSpec:
    if name.lower().endswith(".fmu"):
        from hil.flying import fmus

        fmus.make_ready(Path(name))
    elif name.lower().endswith(".so"):
        _try_loading(Path(name))
    return catalogue.find(name, source)


def _try_loading(library: Path) -> None:
    """Load the library in a child process first, since a crash in a static initialiser cannot be caught."""
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"
    tried = subprocess.run(
        [sys.executable, "-I", "-S", "-c", script, library.absolute()], capture_output=True
    )
    if tried.returncode < 0:
        raise InputError(f"{library}: it crashed with {ending(tried.returncode)} as it was loaded")
