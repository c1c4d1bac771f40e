"""Loads a user's shared library that implements fahv_law.h. See docs/own-controller.md."""

from contextlib import closing
from pathlib import Path

from fcs import scratch
from fcs.errors import InputError
from fcs.laws.own import identity, library, native
from fcs.laws.own.library import Library
from fcs.laws.spec import LawSpec, Live, Settings, checked_signals, refuse_unknown
from fcs.link.handshake import Welcome
from fcs.signals import STATES
from fcs.tables import Finite, convert

HEADER = Path(__file__).with_name("fahv_law.h")
SYMBOL, RETUNE = "fahv_law", "fahv_retune"


def files(law: str) -> dict[str, Path]:
    return {"": Path(law).absolute()}


def load(law: str) -> LawSpec:
    image = library.read(Path(law))

    def private_copy() -> Library:
        with scratch.folder() as folder:
            return Library(image, law, folder)

    with closing(private_copy()) as first:
        if not first.address(SYMBOL):
            raise InputError(
                f"{law}: it does not define {SYMBOL}; see the example from: hil init --law c my-law"
            )
        try:
            needs, listed, names = native.describe(first.address(SYMBOL))
        except ValueError as error:
            raise InputError(f"{law}: {error}") from None
        retunes = bool(first.address(RETUNE))
    defaults, signals = dict(listed), checked_signals(law, names)
    if len(defaults) < len(listed) or "law" in defaults:
        raise InputError(f"{law}: each setting needs a name of its own, other than law")

    def settle(settings: Settings, source: object) -> Settings:
        refuse_unknown(settings, defaults, source)
        return defaults | {
            key: convert(value, Finite, source, f"controller.{key}") for key, value in settings.items()
        }

    def start(session: Welcome, settings: Settings) -> native.CLaw:
        own = private_copy()
        return native.CLaw(
            session, own, own.address(SYMBOL), [settings[key] for key in defaults], len(signals)
        )

    def retune(flying: native.CLaw, session: Welcome, settings: Settings, changes: Settings) -> None:
        flying.retune(RETUNE, [settings[key] for key in defaults])

    return LawSpec(
        str(Path(law).absolute()),
        settle,
        start,
        lambda settings: tuple(name for bit, name in enumerate(STATES) if needs >> bit & 1),
        signals=lambda settings: signals,
        code_sha256=identity.of_contents({"": image}),
        live=Live(dict, retune) if retunes else None,
    )
