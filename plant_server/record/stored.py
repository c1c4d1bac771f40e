"""Typed records as JSON files and JSON lines."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from fcs.errors import InputError
from fcs.tables import convert


def text(value: object) -> str:
    """Return strict JSON for other programs. A number that is not finite becomes a string."""
    spelt = json.loads(line(value), parse_constant=lambda word: str(float(word)))
    return json.dumps(spelt, indent=2) + "\n"


def line(value: object) -> bytes:
    return json.dumps(msgspec.to_builtins(value)).encode() + b"\n"


def parse(written: bytes, kind: Any) -> Any:
    """Decode a `line` that one of our own processes wrote."""
    return msgspec.convert(json.loads(written), kind, str_keys=True)


def read_document(path: Path, newest: int) -> dict[str, Any]:
    """Read a JSON file, and check that its format version is at most `newest`."""
    try:
        document = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path.parent}: not a run folder, as it has no {path.name}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: damaged: {error}") from None
    version = convert(document, _Versioned, f"{path}: damaged").version
    if not 1 <= version <= newest:
        raise InputError(f"{path}: version: this release reads formats up to {newest}, and this is {version}")
    return dict(document)


def read_lines(path: Path, kind: Any) -> Iterator[Any]:
    """Each line as a `kind`. A last line that a crash cut short is left out."""
    with path.open("rb") as file:
        for number, content in enumerate(file, 1):
            if content.endswith(b"\n") and content.strip():
                try:
                    value = json.loads(content)
                except (ValueError, RecursionError) as error:
                    raise InputError(f"{path}: line {number} is damaged: {error}") from None
                yield convert(value, kind, f"{path}: line {number} is damaged")


class _Versioned(msgspec.Struct):
    version: int
