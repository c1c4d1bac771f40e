"""Computes the hash that identifies a user's law."""

import hashlib
import pickle
import types
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path


def of_contents(contents: Mapping[str, bytes]) -> str:
    digest = hashlib.sha256()
    for name in sorted(contents):
        digest.update(name.encode() + b"\0" + hashlib.sha256(contents[name]).digest())
    return digest.hexdigest()


def of_files(files: Mapping[str, Path]) -> str:
    return of_contents({name: path.read_bytes() for name, path in files.items()})


class ClassDigest:
    """Digests a class that has no file, as in a notebook: its code, and whatever it uses from its module."""

    def __init__(self, law: type) -> None:
        self.modules: set[str] = set()  # the other modules that it uses
        self._home = law.__module__
        self._seen: dict[int, object] = {}
        self.contents = b"\0".join(self._parts(law))

    def _parts(self, value: object) -> Iterator[bytes]:
        if value is None or isinstance(value, str | bytes | int | float | complex):
            yield repr(value).encode()
        elif id(value) not in self._seen:
            self._seen[id(value)] = value
            yield type(value).__name__.encode()
            for part in self._inside(value):
                yield from self._parts(part)

    def _inside(self, value: object) -> list[object]:
        if isinstance(value, types.ModuleType):
            self.modules.add(value.__name__)
            return [value.__name__]
        if isinstance(value, type | types.FunctionType) and value.__module__ != self._home:
            self.modules.add(value.__module__)
            return [value.__module__, value.__qualname__]
        if isinstance(value, type):
            skipped = ("__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl")
            return [*value.__bases__, {key: item for key, item in vars(value).items() if key not in skipped}]
        if isinstance(value, types.FunctionType):
            used = {
                name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__
            }
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, used, cells]
        if isinstance(value, types.CodeType):
            return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, Mapping):
            return [part for pair in value.items() for part in pair]
        if isinstance(value, set | frozenset):
            return [sorted(map(repr, value))]
        if isinstance(value, list | tuple):
            return list(value)
        if type(value).__module__ == self._home:
            return [type(value), getattr(value, "__dict__", None)]
        with suppress(Exception):  # data such as an array; an open file has no bearing on the hash
            return [pickle.dumps(value, protocol=4)]
        return []


def _names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names(constant)
