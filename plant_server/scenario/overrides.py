"""Changes to a scenario from the command line or the API, by dotted key."""

import re
import tomllib
from collections.abc import Iterable
from typing import Any

from fcs.errors import InputError


def parse(assignments: Iterable[str]) -> dict[str, Any]:
    """`--set KEY=VALUE`. The value is TOML, and a bare word is a string."""
    overrides = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: expected KEY=VALUE")
        try:
            overrides[key.strip()] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError as error:
            if text.lstrip().startswith(("[", "{")):
                raise InputError(f"--set {key}: not valid TOML: {error}") from None
            overrides[key.strip()] = text
    return overrides


def assign(document: dict[str, Any], key: str, value: Any) -> None:
    """Set `start.altitude_ft` or `commands[0].at_s`. One index past the end of a list adds an entry."""
    steps = re.findall(r"[^.\[\]]+", key)
    if not steps:
        raise InputError(f"override {key!r}: expected a key")
    node: Any = document
    for step, following in zip(steps, [*steps[1:], None], strict=True):
        empty: Any = [] if following and following.isdecimal() else {}
        place: int | str = step
        if isinstance(node, list) and step.isdecimal() and int(step) <= len(node):
            place = int(step)
            node += [empty] * (place == len(node))
        elif isinstance(node, dict):
            node.setdefault(step, empty)
        else:
            raise InputError(f"override {key}: there is no entry {step} to set")
        if following is None:
            node[place] = value
        node = node[place]


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set."""
    return {key: value for key, value in options.items() if value is not None}
