"""Reads TOML files into validated tables, with errors that name the file, key and cause."""

import difflib
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from fcs.errors import InputError

MAX_FILE_BYTES = 4_000_000

# The bounds also keep out nan and inf, which TOML can spell.
Finite = Annotated[float, Meta(ge=-1e12, le=1e12)]
NonNegative = Annotated[float, Meta(ge=0, le=1e12)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Timeout = Annotated[float, Meta(gt=0)]  # inf lifts the limit

T = TypeVar("T")


class TomlTable(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A table in a TOML file. Unknown keys are errors."""


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) <= MAX_FILE_BYTES:
            return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text ({error.reason}); save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        quoted = ascii(text.split("\n")[int(line[1]) - 1][:80]) if line else ""  # shows invisible characters
        raise InputError(f"{path}: not valid TOML: {error} {quoted}".rstrip()) from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read as TOML: {error}") from None
    raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES:,} characters")


def convert(data: object, kind: type[T], source: object, prefix: str = "") -> T:
    """Validate `data`, which came from the key `prefix` of `source`."""
    try:
        return msgspec.convert(data, kind)
    except msgspec.ValidationError as error:
        cause, _, where = str(error).partition(" - at `$")
    key = prefix + where.rstrip("`")
    if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", cause, re.DOTALL):
        key += f".{unknown[1]}"
        keys = _properties(kind).keys()
        misplaced = "; it belongs elsewhere (a key is part of the last [table] above it)"
        cause = "unknown key" + (misplaced if unknown[1] in keys else suggestion(unknown[1], keys))
    elif invalid := re.fullmatch(r"Invalid (?:enum )?value '(.*)'", cause):
        values = _properties(kind).get(key.rpartition(".")[2], set())
        cause += suggestion(invalid[1], values) or f"; expected one of {', '.join(sorted(values))}"
    cause = cause.replace("`object`", "`table`").replace(" | null", "")
    raise InputError(": ".join(filter(None, (str(source), key.lstrip("."), cause))))


def to_plain(table: TomlTable) -> dict[str, Any]:
    """Convert `table` to a dict that TOML can hold, leaving out the keys that are None."""
    plain: dict[str, Any] = _without_none(msgspec.to_builtins(table))
    return plain


def flattened(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return `table` with its nested tables replaced by dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def is_law_file(law: object) -> bool:
    return isinstance(law, str) and Path(law).suffix.lower() in (".so", ".fmu")


def anchor_law(table: object, folder: Path) -> None:
    """Resolve a law file's path in a `[controller]` table against `folder`, which holds the TOML file."""
    if isinstance(table, dict) and is_law_file(table.get("law")):
        table["law"] = str(folder / table["law"])


def snake_case(class_name: str) -> str:
    """The tag by which a file names a class: `link_drop` for `LinkDrop`."""
    return re.sub(r"(?<=.)([A-Z])", r"_\1", class_name).lower()


def suggestion(word: str, known: Iterable[str]) -> str:
    known = sorted(known)
    close = difflib.get_close_matches(word.lower(), known, n=1)
    close = close or [name for name in known if name.startswith(word.lower())]
    return f"; did you mean {close[0]}?" if close else ""


def _properties(kind: type) -> dict[str, set[str]]:
    """Every key that can appear anywhere in `kind`, with its fixed values."""
    found: dict[str, set[str]] = {}
    for definition in msgspec.json.schema(kind)["$defs"].values():
        for key, schema in definition.get("properties", {}).items():
            for choice in schema.get("anyOf", [schema]):
                found.setdefault(key, set()).update(map(str, choice.get("enum", ())))
    return found


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_without_none(item) for item in value]
    return value
