"""A scenario with its controller checked and filled in: all that the bench knows before a flight."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w
from msgspec.structs import replace

from fcs.config import Config
from fcs.laws import catalogue
from fcs.tables import to_plain
from plant_server.flight.overrides import given
from plant_server.flight.plan import Plan, load_plan

# Time to start a controller by hand, and to sit at its breakpoints.
HUMAN_PATIENCE = {"connect_timeout_s": 600, "reconnect_timeout_s": 60, "answer_timeout_s": 3600}


class Setup(NamedTuple):
    plan: Plan
    controller: catalogue.Controller

    def config_text(self) -> str:
        """The file for `fcs --config`."""
        config = Config(controller=self.controller.table(), realtime=self.plan.scenario.realtime)
        return tomli_w.dumps(to_plain(config))


def prepare(
    scenario: Path | None, overrides: Mapping[str, Any], law: str | None = None, *, by_hand: bool = False
) -> Setup:
    """`law` replaces the scenario's before the overrides apply, so they can set the new law's keys."""
    law = law or overrides.get("controller.law")

    def amend(document: dict[str, Any]) -> None:
        if isinstance(table := document.get("controller", {}), dict):
            document["controller"] = catalogue.with_law(table, law)
        if by_hand and isinstance(link := document.get("link", {}), dict):
            document["link"] = HUMAN_PATIENCE | link

    return with_controller(load_plan(scenario, {**overrides, **given({"controller.law": law})}, amend))


def with_controller(plan: Plan) -> Setup:
    controller = catalogue.configure(plan.scenario.controller, plan.source)
    resolved = replace(plan.scenario, controller=controller.table())
    return Setup(dataclasses.replace(plan, scenario=resolved), controller)
