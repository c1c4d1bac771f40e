"""Loads a user's Python class, given directly or as `package.module:Class`. See docs/own-controller.md."""

import copy
import inspect
import io
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from functools import partial, reduce
from pathlib import Path
from typing import Any

from fcs.errors import InputError
from fcs.laws.interface import REHEARSAL, Measurement, Reference
from fcs.laws.own import identity, modules
from fcs.laws.own.python_law import PythonLaw
from fcs.laws.spec import LawSpec, Live, NotHereError, Settings, checked_needs, checked_signals
from fcs.link.handshake import Welcome

NONE = {"none": True}  # how a file holds None, which TOML lacks
CRUISE = (7820.0, 0.0, 85000.0, 0.03, 0.0, 0.5, 0.0, 0.0, 0.0, 0.0, 0.0)


def files(law: str) -> dict[str, Path]:
    module = law.partition(":")[0]
    return modules.own([module], module.partition(".")[0])


def load(law: str) -> LawSpec:
    factory, sha256 = _imported(law)
    return _spec(law, factory, sha256) if sha256 else of_class(factory, law)


def matches_source(factory: type, law: str) -> bool:
    filed = _imported(law, again=True)[0]
    return identity.ClassDigest(factory).contents == identity.ClassDigest(filed).contents


def _imported(law: str, *, again: bool = False) -> tuple[Any, str | None]:
    """Import the class. Return it with the hash of its files, or None if it has no files."""
    module, _, name = law.partition(":")
    sources = files(law)
    if module not in sources and module not in sys.stdlib_module_names and module not in sys.modules:
        raise NotHereError(f"cannot import {law}: there is no module {module}")
    sha256 = identity.of_files(sources)
    try:
        factory = reduce(getattr, name.split("."), modules.import_fresh(module, sources, sha256, again=again))
    except Exception as error:
        raise InputError(f"cannot import {law}: {error!r}") from None
    return factory, sha256 if module in sources else None


def of_class(factory: Any, law: str | None = None) -> LawSpec:
    """Return the spec of a class as it is defined in this process, with or without a file."""
    digest = identity.ClassDigest(factory)
    used = {name: path.read_bytes() for name, path in modules.own(digest.modules).items()}
    sha256 = identity.of_contents(used | {"": digest.contents})
    return _spec(law or f"{factory.__module__}:{factory.__qualname__}", factory, sha256)


def _spec(law: str, factory: Any, sha256: str) -> LawSpec:
    if not hasattr(factory, "step"):
        raise InputError(f"{law} has no step(measurement, reference) method")
    declared: dict[str, tuple[str, ...]] = {}  # signal names, cached by the repr of the settings

    def settle(settings: Settings, source: object) -> Settings:
        try:
            inspect.signature(factory).bind(None, **settings)
        except (TypeError, ValueError) as error:
            raise InputError(f"{source}: controller: {law}(session, **settings): {error}") from None
        return {key: _replaced(value, None, NONE) for key, value in settings.items()}

    def signals(settings: Settings) -> tuple[str, ...]:
        if repr(settings) not in declared:
            declared[repr(settings)] = checked_signals(law, _signals(factory, _arguments(settings)))
        return declared[repr(settings)]

    def start(session: Welcome, settings: Settings) -> PythonLaw:
        return PythonLaw(session, factory, _arguments(settings), signals(settings))

    needs = checked_needs(law, getattr(factory, "needs", ()))
    live = Live(partial(_live_values, factory), _retune) if hasattr(factory, "retune") else None
    return LawSpec(
        law,
        settle,
        start,
        lambda settings: needs,
        estimates=True,
        signals=signals,
        code_sha256=sha256,
        live=live,
    )


def _live_values(factory: Any, settings: Settings) -> Settings:
    """Return the constructor's settings that `retune` also accepts."""
    taken = inspect.signature(factory.retune).parameters
    takes_any = any(one.kind == one.VAR_KEYWORD for one in taken.values())
    parameters = list(inspect.signature(factory).parameters.values())[1:]
    defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
    return {key: value for key, value in (defaults | settings).items() if takes_any or key in taken}


def _retune(flying: PythonLaw, session: Welcome, settings: Settings, changes: Settings) -> None:
    """Call the law's `retune`. A parameter that it names is always passed, even if unchanged."""
    named = inspect.signature(flying.law.retune).parameters
    values = _live_values(type(flying.law), settings)
    try:
        flying.law.retune(
            **_arguments({key: values[key] for key in values if key in named or key in changes})
        )
    except ValueError as error:
        raise InputError(str(error)) from None


def _arguments(settings: Settings) -> Settings:
    """Copy the settings for one session. Tuples become lists, as they would if read from a file."""
    return {key: _replaced(value, NONE, None) for key, value in settings.items()}


def _replaced(value: Any, old: Any, new: Any) -> Any:
    if type(value) is type(old) and value == old:
        return copy.copy(new)
    if isinstance(value, dict):
        return {key: _replaced(item, old, new) for key, item in value.items()}
    return [_replaced(item, old, new) for item in value] if isinstance(value, list | tuple) else value


def _signals(factory: Any, arguments: Settings) -> list[object]:
    """Return the law's signal names. They are needed before the flight, so a law that lists none is run for
    one trial step."""
    if isinstance(listed := getattr(factory, "signals", None), list | tuple):
        return list(listed)
    methods = (method for kind in getattr(factory, "__mro__", ()) for method in vars(kind).values())
    names = (
        name for method in methods for name in getattr(getattr(method, "__code__", None), "co_names", ())
    )
    if "telemetry" not in names and not hasattr(factory, "telemetry"):
        return []
    law = None
    with suppress(Exception, SystemExit), redirect_stdout(io.StringIO()):  # the flight will report errors
        law = factory(REHEARSAL, **arguments)
        level = Reference(CRUISE[0], 0.0, 0.0, CRUISE[2], 0.0, 0.0)
        law.step(Measurement(0, 0.0, CRUISE, (True,) * len(CRUISE)), level)
    telemetry = getattr(law, "telemetry", None)
    return list(telemetry) if isinstance(telemetry, Mapping) else []
