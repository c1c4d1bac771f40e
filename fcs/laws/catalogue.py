"""Finds a law by name and validates its settings."""

import inspect
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fcs import __version__
from fcs.errors import InputError
from fcs.laws.built_in import backstepping, dnn, dnn_paper, lqr
from fcs.laws.law import Law
from fcs.laws.own.python_law import PythonLaw
from fcs.laws.spec import LawSpec, Settings
from fcs.link.handshake import EXTERNAL, PROTOCOL, Hello, Welcome, settings_sha256
from fcs.signals import STATES
from fcs.tables import convert, suggestion

BUILT_IN: dict[str, LawSpec] = {
    module.SPEC.name: module.SPEC for module in (dnn, dnn_paper, backstepping, lqr)
}
DEFAULT = dnn.SPEC.name


@dataclass(frozen=True)
class Controller:
    """A law with all its settings, ready to be built for each session."""

    spec: LawSpec
    settings: Settings
    build: Callable[[Welcome], Law]

    @property
    def law(self) -> str:
        return self.spec.name

    def table(self) -> dict[str, Any]:
        return {"law": self.law} | self.settings

    def hello(self) -> Hello:
        """What the plant is told, for its record. A user's settings may be large, or private."""
        if self.spec.built_in:
            return Hello(PROTOCOL, self.law, self.settings, release=__version__)
        return Hello(PROTOCOL, self.law, settings_sha256=settings_sha256(self.settings), release=__version__)


def with_law(table: dict[str, Any], law: str | None) -> dict[str, Any]:
    """A `[controller]` table under `--law`. Settings written for another law stay behind."""
    if law is None:
        return table
    return (table if table.get("law", law) == law else {}) | {"law": law}


def configure(table: dict[str, Any], source: object) -> Controller:
    """Validate the `[controller]` table of `source`."""
    settings = dict(table)
    law = convert(settings.pop("law", DEFAULT), str, source, "controller.law")
    spec = find(law, source)
    settled = spec.settle(settings, source)

    def build(session: Welcome) -> Law:
        built = spec.start(session, settled)
        built.needed = sum(1 << STATES.index(name) for name in spec.needs)
        return built

    return Controller(spec, settled, build)


def find(law: str, source: object) -> LawSpec:
    if law in BUILT_IN:
        return BUILT_IN[law]
    if law == EXTERNAL:
        raise InputError(f"{source}: controller.law: an external controller flew this; name a law with --law")
    if ":" not in law:
        raise InputError(
            f"{source}: controller.law: {law!r} is not one of {', '.join(BUILT_IN)} "
            f"or package.module:Class{suggestion(law, BUILT_IN)}"
        )
    factory = _import(law, source)

    def settle(settings: Settings, source: object) -> Settings:
        try:
            inspect.signature(factory).bind(None, **settings)
        except (TypeError, ValueError) as error:
            raise InputError(f"{source}: controller: {law}(session, **settings): {error}") from None
        return settings

    return LawSpec(
        law, settle, lambda session, settings: PythonLaw(session, factory, settings), estimates=True
    )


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
