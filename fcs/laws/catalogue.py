"""Finds a law by name, and validates its settings."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fcs import __version__
from fcs.errors import InputError
from fcs.laws import retuning
from fcs.laws.built_in import backstepping, dnn, dnn_kalman, dnn_paper, lqr
from fcs.laws.law import Law
from fcs.laws.spec import LawSpec, Settings
from fcs.link.handshake import EXTERNAL, PROTOCOL, Hello, Welcome, printable, settings_sha256
from fcs.signals import STATES
from fcs.tables import convert, is_law_file, suggestion

BUILT_IN: dict[str, LawSpec] = {
    module.SPEC.name: module.SPEC for module in (dnn, dnn_kalman, dnn_paper, backstepping, lqr)
}
DEFAULT = dnn.SPEC.name
KINDS = f"{', '.join(BUILT_IN)}, package.module:Class, or a file that ends in .so or .fmu"


@dataclass(frozen=True)
class Controller:
    """A law with all its settings, ready to be built for each session."""

    spec: LawSpec
    settings: Settings  # in the form that a TOML file holds
    signals: tuple[str, ...]
    build: Callable[[Welcome], Law]

    @property
    def law(self) -> str:
        return self.spec.name

    def table(self) -> dict[str, Any]:
        return {"law": self.law} | self.settings

    def hello(self) -> Hello:
        """Build the hello for the plant's record. A user's settings may be large or private, so they are sent
        as a hash."""
        tunable = retuning.listed(self.spec, self.settings)
        hello = Hello(PROTOCOL, self.law, signals=self.signals, release=__version__, tunable=tunable)
        if self.spec.built_in:
            return replace(hello, settings=self.settings)
        hashes = {"settings_sha256": settings_sha256(self.settings), "code_sha256": self.spec.code_sha256}
        return replace(hello, law=printable(Path(self.law).name), **hashes)


def with_law(table: dict[str, Any], law: str | None, source: object) -> dict[str, Any]:
    """Apply `--law` to a `[controller]` table, dropping settings that were written for another law."""
    if law is None:
        return table
    written_for = table.get("law", DEFAULT if table.keys() <= set(dnn.DnnSettings.__struct_fields__) else law)
    if table and "law" not in table and written_for != law and law not in BUILT_IN:
        raise InputError(
            f"{source}: controller: it names no law, and {', '.join(table)} could be settings of {DEFAULT} "
            f"or of {law}; add the key law"
        )
    return (table if _same(written_for, law) else {}) | {"law": law}


def find(law: str, source: object) -> LawSpec:
    """Return the spec of the named law. Loading a user's law runs its code."""
    if law in BUILT_IN:
        return BUILT_IN[law]
    try:
        if law == EXTERNAL:
            raise InputError("an external controller flew this; name a law with --law")
        if not is_law_file(law) and ":" not in law:
            raise InputError(f"{law!r} is not one of {KINDS}{suggestion(law, BUILT_IN)}")
        spec: LawSpec = _loader(law).load(law)
    except InputError as error:
        raise type(error)(f"{source}: controller.law: {error}") from None
    return spec


def configure(
    table: dict[str, Any], source: object, finder: Callable[[str, object], LawSpec] = find
) -> Controller:
    """Validate the `[controller]` table of `source`."""
    settings = dict(table)
    law = convert(settings.pop("law", DEFAULT), str, source, "controller.law")
    found = finder(law, source)
    settled = found.settle(settings, source)

    def build(session: Welcome) -> Law:
        built = found.start(session, settled)
        built.needed = sum(1 << STATES.index(name) for name in found.needs(settled))
        return built

    return Controller(found, settled, found.signals(settled), build)


def files(law: str) -> dict[str, Path]:
    """Return the files that `find` would load for a user's law, keyed by location-independent names."""
    found: dict[str, Path] = _loader(law).files(law)
    return found


def _loader(law: str) -> Any:
    """Import the loader for this kind of law on demand, so that built-in laws start quickly."""
    kind = {".so": "c", ".fmu": "fmu"}.get(Path(law).suffix.lower(), "python")
    return import_module(f"fcs.laws.own.{kind}")


def _same(one: object, other: str) -> bool:
    return one == other or (is_law_file(one) and Path(str(one)).resolve() == Path(other).resolve())
