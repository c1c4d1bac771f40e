"""The law that a user asks the bench for: a name, a file or a class."""

import sys
from collections.abc import Callable
from functools import reduce
from os import PathLike, fspath
from pathlib import Path
from typing import Any, NamedTuple

from fcs.errors import InputError
from fcs.laws import catalogue
from fcs.laws.spec import LawSpec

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
    """A class that lies in a module is known by its name, and so is flown as its file now stands."""
    if law is None or isinstance(law, str | PathLike):
        return Asked(None if law is None else fspath(law))
    if not isinstance(law, type):
        raise InputError(f"law: expected a name, a file or a class, got {law!r:.80}")
    name = f"{law.__module__}:{law.__qualname__}"
    module: Any = sys.modules.get(law.__module__)
    found = reduce(lambda owner, part: getattr(owner, part, None), law.__qualname__.split("."), module)
    return Asked(name, None if found and law.__module__ in catalogue.files(name) else law)


def find(name: str, source: object) -> LawSpec:
    if name.lower().endswith(".fmu"):
        from hil.flying import fmus

        fmus.make_ready(Path(name))
    return catalogue.find(name, source)
