"""Finds a law by name and validates its settings."""

import inspect
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from fcs.errors import InputError
from fcs.laws.baseline_settings import BacksteppingSettings, LqrSettings
from fcs.laws.dnn_settings import DnnSettings, PaperSettings
from fcs.laws.law import Law
from fcs.laws.user import UserLaw
from fcs.link.handshake import EXTERNAL, PROTOCOL, Hello, Welcome, settings_sha256
from fcs.tables import convert, suggestion, to_plain

DEFAULT = "dnn"
BUILT_IN: dict[str, type[DnnSettings | PaperSettings | BacksteppingSettings | LqrSettings]] = {
    "dnn": DnnSettings,
    "dnn-paper": PaperSettings,
    "backstepping": BacksteppingSettings,
    "lqr": LqrSettings,
}


@dataclass(frozen=True)
class Controller:
    """A law with all its settings, ready to be built for each session."""

    law: str
    settings: dict[str, Any]
    build: Callable[[Welcome], Law]

    def table(self) -> dict[str, Any]:
        return {"law": self.law} | self.settings

    def hello(self) -> Hello:
        """What the plant is told, for its record. A user's settings may be large, or private."""
        if self.law in BUILT_IN:
            return Hello(PROTOCOL, self.law, self.settings)
        return Hello(PROTOCOL, self.law, settings_sha256=settings_sha256(self.settings))


def with_law(table: dict[str, Any], law: str | None) -> dict[str, Any]:
    """A `[controller]` table under `--law`. Settings written for another law stay behind."""
    if law is None:
        return table
    return (table if table.get("law", law) == law else {}) | {"law": law}


def configure(table: dict[str, Any], source: object) -> Controller:
    """Validate the `[controller]` table of `source`."""
    settings = dict(table)
    law = convert(settings.pop("law", DEFAULT), str, source, "controller.law")
    if law in BUILT_IN:
        if not settings and any(field.required for field in msgspec.structs.fields(BUILT_IN[law])):
            raise InputError(
                f"{source}: {law} needs a design model; write one with: hil config --law {law} --out FILE"
            )
        built_in = convert(settings, BUILT_IN[law], source, "controller")
        return Controller(law, to_plain(built_in), built_in.build)
    if law == EXTERNAL:
        raise InputError(f"{source}: controller.law: an external controller flew this; name a law with --law")
    if ":" not in law:
        raise InputError(
            f"{source}: controller.law: {law!r} is not one of {', '.join(BUILT_IN)} "
            f"or package.module:Class{suggestion(law, BUILT_IN)}"
        )
    factory = _import(law, source)
    try:
        inspect.signature(factory).bind(None, **settings)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source}: controller: {law}(session, **settings): {error}") from None
    return Controller(law, settings, lambda session: UserLaw(session, factory, settings))


def _import(law: str, source: object) -> Any:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        factory = pkgutil.resolve_name(law)
    except Exception as error:
        raise InputError(f"{source}: controller.law: cannot import {law}: {error!r}") from None
    if not hasattr(factory, "step"):
        raise InputError(f"{source}: controller.law: {law} has no step(measurement, reference) method")
    return factory
