"""A scenario with its controller checked and filled in: all that the bench knows before a flight."""

import dataclasses
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w
from msgspec.structs import replace

from fcs.config import Config
from fcs.errors import InputError
from fcs.laws import catalogue, retuning
from fcs.laws.spec import LawSpec, NotHereError, unloaded
from fcs.signals import LAW_PREFIX, TELEMETRY, is_law_signal, lookup
from fcs.tables import convert, is_law_file, suggestion, to_plain
from hil.flying import laws
from hil.flying.baselines import designed
from hil.flying.laws import AnyLaw, Finder, asked
from plant_server.record import run_folder
from plant_server.record.reading import read_header
from plant_server.scenario import usage
from plant_server.scenario.overrides import given
from plant_server.scenario.plan import Loaded, Plan, load_scenario, make_plan
from plant_server.scenario.spec import MAX_DURATION_S
from plant_server.scenario.usage import Unused


class Setup(NamedTuple):
    plan: Plan
    controller: catalogue.Controller

    def config_text(self) -> str:
        """Return the text of the file for `fcs --config`."""
        config = Config(controller=self.controller.table(), realtime=self.plan.scenario.realtime)
        return tomli_w.dumps(to_plain(config))


def prepare(
    scenario: Path | None,
    overrides: Mapping[str, Any],
    law: AnyLaw | None = None,
    defaults: Callable[[dict[str, Any]], None] | None = None,
    unused: Unused | None = None,
    find: Finder | None = None,
) -> Setup:
    wanted = asked(law)
    plan = make_plan(*load(scenario, overrides, wanted.name, defaults, unused))
    return with_controller(plan, find or wanted.find)


def prepare_controller(scenario: Path | None, overrides: Mapping[str, Any], law: str | None) -> Setup:
    """Like `prepare`, for commands that only write settings. The law may be built for another machine."""

    def find(name: str, source: object) -> LawSpec:
        try:
            return laws.find(name, source)
        except NotHereError:
            if not (is_law_file(name) and Path(name).is_file()):
                raise
            return unloaded(str(Path(name).absolute()))

    setup = prepare(scenario, overrides, law, find=find)
    used = ("controller", "realtime", *(usage.TRIM_KEYS if setup.controller.spec.designed else ()))
    usage.refuse(overrides, usage.all_but(used, "it is not part of this law's settings"), setup.plan.scenario)
    return setup


def load(
    scenario: Path | None,
    overrides: Mapping[str, Any],
    law: str | None = None,
    defaults: Callable[[dict[str, Any]], None] | None = None,
    unused: Unused | None = None,
) -> Loaded:
    """Load a scenario.

    `law` replaces its law before the overrides apply, so that they can set the new law's keys.
    """
    law = law or convert(overrides.get("controller.law", ""), str, "overrides", "controller.law") or None

    def amend(document: dict[str, Any]) -> None:
        if scenario and _is_stored_in_format_1(scenario):
            # Format 1 did not record the use of --duration.
            document.setdefault("full_duration_s", MAX_DURATION_S)
        if defaults:
            defaults(document)
        if isinstance(table := document.get("controller", {}), dict):
            document["controller"] = catalogue.with_law(table, law, scenario or "scenario")

    loaded = load_scenario(scenario, dict(overrides) | given({"controller.law": law}), amend)
    if unused:
        usage.refuse(overrides, unused, loaded.scenario)
    return loaded


def _is_stored_in_format_1(scenario: Path) -> bool:
    with suppress(InputError):
        return scenario.name == run_folder.SCENARIO and read_header(scenario.parent).version == 1
    return False


def with_controller(plan: Plan, find: Finder = catalogue.find) -> Setup:
    controller = catalogue.configure(designed(plan), plan.source, find)
    resolved = replace(plan.scenario, controller=controller.table())
    return Setup(dataclasses.replace(plan, scenario=resolved, law_signals=controller.signals), controller)


def check_law(setup: Setup) -> None:
    """Refuse a requirement on a signal that the law does not give, and a retune that it cannot make."""
    plan, controller = setup
    settings = controller.settings
    for index, retune in enumerate(plan.scenario.retunes):
        settings, _ = retuning.checked(
            controller.spec, settings, retune.settings, f"{plan.source}: retunes[{index}]"
        )
    given = [LAW_PREFIX + name for name in controller.signals]
    for index, requirement in enumerate(plan.scenario.requirements):
        name, source = requirement.signal, lookup(requirement.signal).source
        if (source in TELEMETRY and not controller.spec.estimates) or (
            is_law_signal(name) and name not in given
        ):
            key = f"{plan.source}: requirements[{index}].signal"
            raise InputError(f"{key}: {controller.law} gives no {name}{suggestion(name, given)}")
