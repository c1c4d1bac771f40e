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
from fcs.laws import catalogue
from fcs.signals import SIGNALS, TELEMETRY
from fcs.tables import to_plain
from hil.flying.baselines import designed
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
        """The file for `fcs --config`."""
        config = Config(controller=self.controller.table(), realtime=self.plan.scenario.realtime)
        return tomli_w.dumps(to_plain(config))


def prepare(
    scenario: Path | None,
    overrides: Mapping[str, Any],
    law: str | None = None,
    defaults: Callable[[dict[str, Any]], None] | None = None,
    unused: Unused | None = None,
) -> Setup:
    return with_controller(make_plan(*load(scenario, overrides, law, defaults, unused)))


def prepare_controller(scenario: Path | None, overrides: Mapping[str, Any], law: str | None) -> Setup:
    """For the commands that write a controller's settings, and fly nothing."""
    setup = prepare(scenario, overrides, law)
    used = ("controller", "realtime", *(usage.TRIM_KEYS if setup.controller.spec.designed else ()))
    usage.refuse(overrides, usage.all_but(used, "it is no part of this law's settings"), setup.plan.scenario)
    return setup


def load(
    scenario: Path | None,
    overrides: Mapping[str, Any],
    law: str | None = None,
    defaults: Callable[[dict[str, Any]], None] | None = None,
    unused: Unused | None = None,
) -> Loaded:
    """`law` replaces the scenario's before the overrides apply, so they can set the new law's keys."""
    law = law or overrides.get("controller.law")

    def amend(document: dict[str, Any]) -> None:
        if scenario and _is_stored_in_format_1(scenario):
            document.setdefault("full_duration_s", MAX_DURATION_S)  # --duration left no trace in it
        if defaults:
            defaults(document)
        if isinstance(table := document.get("controller", {}), dict):
            document["controller"] = catalogue.with_law(table, law)

    loaded = load_scenario(scenario, dict(overrides) | given({"controller.law": law}), amend)
    if unused:
        usage.refuse(overrides, unused, loaded.scenario)
    return loaded


def _is_stored_in_format_1(scenario: Path) -> bool:
    with suppress(InputError):
        return scenario.name == run_folder.SCENARIO and read_header(scenario.parent).version == 1
    return False


def with_controller(plan: Plan) -> Setup:
    controller = catalogue.configure(designed(plan), plan.source)
    for index, requirement in enumerate(plan.scenario.requirements):
        signal = SIGNALS[requirement.signal]
        if not controller.spec.estimates and signal.source in TELEMETRY:
            raise InputError(
                f"{plan.source}: requirements[{index}].signal: {controller.law} gives no {signal.name}"
            )
    resolved = replace(plan.scenario, controller=controller.table())
    return Setup(dataclasses.replace(plan, scenario=resolved), controller)
