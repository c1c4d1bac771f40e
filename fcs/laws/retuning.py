"""Validates and applies changes to a law's settings in flight."""

from typing import Any

import msgspec

from fcs.errors import InputError
from fcs.laws.law import Law
from fcs.laws.spec import LawSpec, Settings
from fcs.link.handshake import Welcome
from fcs.tables import Finite, convert, flattened, suggestion

LISTED_BYTES = 4000  # the space that a hello gives to tunable settings


def listed(spec: LawSpec, settings: Settings) -> Settings | None:
    """Return the numeric and boolean live settings that fit in a hello, for the operator's forms."""
    if not spec.live:
        return None
    numeric, size = {}, 0
    for key, value in spec.live.values(settings).items():
        if is_numeric(value) and (size := size + len(msgspec.msgpack.encode({key: value}))) <= LISTED_BYTES:
            numeric[key] = value
    return numeric


def is_numeric(value: object) -> bool:
    """Return whether `value` is a boolean, a number, or nested lists of those."""
    return (
        all(map(is_numeric, value)) if isinstance(value, list | tuple) else type(value) in (bool, int, float)
    )


def checked(
    spec: LawSpec, settings: Settings, changes: Settings, source: object
) -> tuple[Settings, Settings]:
    """Validate `changes`. Return all the resulting settings, and the ones that differ from before."""
    if not spec.live:
        raise InputError(f"{source}: {spec.name} has no setting that can change in flight")
    before = spec.live.values(settings)
    changes = changes if changes.keys() <= before.keys() else flattened(changes)
    for key, value in changes.items():
        if key not in before:
            hint = "" if key in settings else suggestion(key, before)
            hint = hint or f"; those that can are {', '.join(list(before)[:20]) or 'none'}"
            raise InputError(f"{source}: {key}: it is not a setting that can change in flight{hint}")
        if not spec.built_in and type(before[key]) in (bool, int, float, str):
            kind: Any = type(before[key]) if isinstance(before[key], bool | str) else Finite
            convert(value, kind, source, key)
    after = spec.settle(settings | changes, source)
    same = {key for key in changes if _lists(changes[key]) == _lists(before[key])}
    return after, {key: value for key, value in changes.items() if key not in same}


def _lists(value: object) -> object:
    return list(map(_lists, value)) if isinstance(value, list | tuple) else value


class Tuner:
    """Changes the settings of one law during one session."""

    def __init__(self, spec: LawSpec, settings: Settings, law: Law, session: Welcome) -> None:
        self._spec, self._settings, self._law, self._session = spec, settings, law, session

    def check(self, changes: Settings, source: object) -> None:
        checked(self._spec, self._settings, changes, source)

    def apply(self, changes: Settings, source: object) -> bool:
        """Apply `changes` and return whether anything changed. On InputError the law is unchanged."""
        settings, changes = checked(self._spec, self._settings, changes, source)
        if changes and self._spec.live:
            try:
                self._spec.live.apply(self._law, self._session, settings, changes)
            except InputError as error:
                raise InputError(f"{source}: the law refused {', '.join(changes)}: {error}") from None
        self._settings = settings
        return bool(changes)
