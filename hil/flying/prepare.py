"""A scenario with its controller checked and filled in: all that the bench knows before a flight."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w
from msgspec.structs import replace

from fcs.config import Config
from fcs.laws import catalogue
from fcs.tables import to_plain
from hil.flying.baselines import designed
from plant_server.scenario.overrides import given
from plant_server.scenario.plan import Plan, load_plan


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
) -> Setup:
    """`law` replaces the scenario's before the overrides apply, so they can set the new law's keys."""
    law = law or overrides.get("controller.law")

    def amend(document: dict[str, Any]) -> None:
        if defaults:
            defaults(document)
        if isinstance(table := document.get("controller", {}), dict):
            document["controller"] = catalogue.with_law(table, law)

    return with_controller(load_plan(scenario, dict(overrides) | given({"controller.law": law}), amend))


def with_controller(plan: Plan) -> Setup:
    controller = catalogue.configure(designed(plan), plan.source)
    resolved = replace(plan.scenario, controller=controller.table())
    return Setup(dataclasses.replace(plan, scenario=resolved), controller)
