"""All that the bench knows of a law, whether it is built in or a user's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import msgspec

from fcs.errors import InputError
from fcs.laws.law import Law
from fcs.link.handshake import Welcome
from fcs.tables import convert, to_plain

Settings = dict[str, Any]


@dataclass(frozen=True)
class LawSpec:
    name: str  # as a scenario gives it
    settle: Callable[[Settings, object], Settings]  # checks the settings of a file, and fills in the rest
    start: Callable[[Welcome, Settings], Law]
    needs: tuple[str, ...] = ()  # the states that must have been measured before it engages
    estimates: bool = False  # whether it may fill the columns of the estimates and weights
    designed: bool = False  # whether `hil` computes settings for it from the vehicle
    built_in: bool = False


def built_in(name: str, kind: Any, *, needs: tuple[str, ...], estimates: bool = False) -> LawSpec:
    """`kind` is the table of its settings, with a method `build(session)`."""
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

    return LawSpec(name, settle, start, needs, estimates, designed, built_in=True)
