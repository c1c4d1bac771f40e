"""All that the bench knows of a law, whether it is built in or a user's own."""

import re
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from fcs.errors import InputError
from fcs.laws.law import Law
from fcs.link.handshake import Welcome
from fcs.signals import LAW_SIGNAL, MAX_LAW_SIGNALS, STATES
from fcs.tables import convert, suggestion, to_plain

Settings = dict[str, Any]


class LawError(Exception):
    """A compiled law failed, so there is no traceback to show."""


class NotHereError(InputError):
    """A law's file is missing, or is built for another machine."""


@dataclass(frozen=True)
class Live:
    """How a law's settings change in flight."""

    values: Callable[[Settings], Settings]  # given all the settings, returns those that can change
    # Takes the running law, its session, all the new settings and the changed ones. Raises InputError to
    # refuse.
    apply: Callable[[Any, Welcome, Settings, Settings], None]


@dataclass(frozen=True)
class LawSpec:
    name: str  # as a scenario gives it
    settle: Callable[[Settings, object], Settings]  # validates a file's settings and fills in the defaults
    start: Callable[[Welcome, Settings], Law]
    # The states that must have been measured before it engages.
    needs: Callable[[Settings], tuple[str, ...]] = lambda settings: ()
    estimates: bool = False  # whether it may fill the columns of the estimates and weights
    designed: bool = False  # whether `hil` computes settings for it from the vehicle
    built_in: bool = False
    signals: Callable[[Settings], tuple[str, ...]] = lambda settings: ()
    code_sha256: str | None = None  # set only for a user's law
    live: Live | None = None


def built_in(
    name: str,
    kind: Any,
    *,
    needs: tuple[str, ...],
    live: tuple[str, ...],
    estimates: bool = False,
    signals: tuple[str, ...] = (),
) -> LawSpec:
    """Return the spec of a built-in law. `kind` is its settings class, with a method `build(session)`.

    The law that this builds has a method `adopt(retuned)`, which copies the `live` settings from a newly
    built law.
    """
    designed = any(field.required for field in msgspec.structs.fields(kind))

    def settle(settings: Settings, source: object) -> Settings:
        if designed and not settings:
            raise InputError(
                f"{source}: {name} needs a design model; run: hil config --law {name} --out fcs.toml"
            )
        return to_plain(convert(settings, kind, source, "controller"))

    def start(session: Welcome, settings: Settings) -> Law:
        law: Law = msgspec.convert(settings, kind).build(session)
        return law

    return LawSpec(
        name,
        settle,
        start,
        lambda settings: needs,
        estimates,
        designed,
        built_in=True,
        signals=lambda settings: signals,
        live=Live(
            lambda settings: {key: settings[key] for key in live},
            lambda law, session, settings, changes: law.adopt(start(session, settings)),
        ),
    )


def checked_signals(law: str, names: Iterable[object]) -> tuple[str, ...]:
    checked: list[str] = []
    for name in names:
        if not isinstance(name, str) or not re.fullmatch(LAW_SIGNAL, name) or name in checked:
            raise InputError(
                f"{law}: signal {name!r}: expected a name of its own, of up to 59 letters, digits and _"
            )
        checked.append(name)
    if len(checked) > MAX_LAW_SIGNALS:
        raise InputError(f"{law}: it has {len(checked)} signals, and the limit is {MAX_LAW_SIGNALS}")
    return tuple(checked)


def checked_needs(law: str, names: Iterable[str]) -> tuple[str, ...]:
    for name in names:
        if name not in STATES:
            raise InputError(f"{law}: needs: {name!r} is not a state{suggestion(str(name), STATES)}")
    return tuple(names)


def refuse_unknown(settings: Settings, known: Iterable[str], source: object) -> None:
    for key in settings.keys() - (known := set(known)):
        hint = suggestion(key, known) or f"; it has {', '.join(sorted(known)[:20]) or 'none'}"
        raise InputError(f"{source}: controller.{key}: this law has no such setting{hint}")


def cause_of(error: BaseException) -> str:
    """A law's failure in one line."""
    return str(error) if isinstance(error, LawError) else repr(error)


def traceback_of(error: BaseException) -> str:
    return str(error) if isinstance(error, LawError) else "".join(traceback.format_exception(error)).rstrip()


def unloaded(name: str) -> LawSpec:
    """Return a placeholder spec for a law that only another machine can load and validate."""

    def start(session: Welcome, settings: Settings) -> Law:
        raise NotHereError(f"{name}: it cannot fly on this machine")

    return LawSpec(name, lambda settings, source: settings, start)
