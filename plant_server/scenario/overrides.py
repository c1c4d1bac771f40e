"""Changes to a scenario from the command line or the API, by dotted key."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import msgspec
import numpy as np

from fcs.errors import InputError


def parse(assignments: Iterable[str]) -> dict[str, Any]:
    """Parse `--set KEY=VALUE` arguments into a dict."""
    pairs = (split("--set", assignment, "VALUE") for assignment in assignments)
    return {key: value_of(f"--set {key}", text) for key, text in pairs}


def split(option: str, assignment: str, expected: str) -> tuple[str, str]:
    key, equals, text = assignment.partition("=")
    if not equals:
        raise InputError(f"{option} {assignment}: expected KEY={expected}")
    return key.strip(), text


def value_of(where: str, text: str) -> Any:
    """Parse `text` as a TOML value. A bare word is taken as a string."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError as error:
        if text.lstrip().startswith(("[", "{")):
            raise InputError(f"{where}: not valid TOML: {error}") from None
        return text


def steps(key: str) -> list[str]:
    """Split a key such as `commands[0].at_s` into its names and indices."""
    found = re.findall(r"[^.\[\]]+", key)
    if not found:
        raise InputError(f"override {key!r}: expected a key")
    return found


def assign(document: dict[str, Any], key: str, value: Any) -> None:
    """Set `start.altitude_ft` or `commands[0].at_s`. One index past the end of a list adds an entry."""
    path = steps(key)
    node: Any = document
    for step, following in zip(path, [*path[1:], None], strict=True):
        empty: Any = [] if following and following.isdecimal() else {}
        place: int | str = step
        if isinstance(node, list) and step.isdecimal() and int(step) <= len(node):
            place = int(step)
            node += [empty] * (place == len(node))
        elif isinstance(node, dict):
            if isinstance(node.setdefault(step, empty), bool) and following:
                node[step] = empty  # a switch, such as limits.oscillation, that may also be a table
        else:
            raise InputError(f"override {key}: there is no entry {step} to set")
        if following is None:
            node[place] = value
        node = node[place]


def plain(value: Any) -> Any:
    """Convert a value from the API, such as a NumPy array or a path, to the types that a file holds."""

    def simpler(other: object) -> object:
        if isinstance(other, np.ndarray | np.generic):
            return other.tolist()
        return list(other) if isinstance(other, range | Iterator) else str(other)

    return msgspec.to_builtins(value, enc_hook=simpler)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set."""
    return {key: value for key, value in options.items() if value is not None}


def describe(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in values.items())
