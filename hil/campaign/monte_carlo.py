"""A campaign: many dispersed flights of one scenario and one controller."""

import dataclasses
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from fcs.errors import InputError
from hil.campaign import dispersion, folder
from hil.campaign.cases import Case
from hil.campaign.results import Campaign, open_campaign
from hil.campaign.runner import running, without_telemetry
from hil.campaign.workers import PoolOptions
from hil.flying.laws import AnyLaw
from hil.flying.prepare import Setup, check_law, prepare
from plant_server.scenario import checks, usage
from plant_server.scenario.spec import Scenario

MAX_RUNS = 100_000


def nominal(file: Path | None, overrides: Mapping[str, Any], law: AnyLaw | None) -> Setup:
    """Return the undispersed setup, with its controller filled in.

    If the user chose a fuel level, every case flies it, unless `dispersion.fuel` lists levels.
    """
    written: dict[str, Any] = {}
    plan, controller = prepare(
        file, overrides, law, lambda document: written.update(deepcopy(document)), usage.CAMPAIGN
    )
    scenario, changed = without_telemetry(plan.scenario), set(usage.keys(overrides))
    if "dispersion.fuel" in changed:
        if not controller.spec.designed:
            usage.refuse(overrides, {"fuel": "dispersion.fuel gives the levels to fly"}, scenario)
    elif "fuel" in changed or (
        scenario.fuel != Scenario().fuel and "dispersion.fuel" not in usage.keys(written)
    ):
        scenario = replace(scenario, dispersion=replace(scenario.dispersion, fuel=(scenario.fuel,)))
    return Setup(dataclasses.replace(plan, scenario=scenario), controller)


def fly(
    setup: Setup, runs: int, out: Path | None, pool_options: PoolOptions, law_class: type | None = None
) -> Campaign:
    """Fly the campaign. After Ctrl-C, return the results so far, marked incomplete."""
    if not 1 <= runs <= MAX_RUNS:
        raise InputError(f"runs: expected 1 to {MAX_RUNS:,}, got {runs}")
    plan, law_sha256 = setup.plan, setup.controller.spec.code_sha256
    check_law(setup)
    checks.check_mode(plan.scenario, "inprocess", plan.source)
    dispersion.check(plan)

    def case(number: int) -> Case:
        return dispersion.disperse(plan.scenario, plan.vehicle, number)._replace(
            law_sha256=law_sha256, law_class=law_class
        )

    header = folder.describe([case(0)], runs)
    with running(out, header, Case(plan.scenario, plan.vehicle, {}), pool_options) as runner:
        runner.fly(range(runs), case, runs)
    return open_campaign(runner.journal.folder)
