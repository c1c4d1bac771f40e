"""Tunes `dnn` for a scenario's vehicle, then checks the result. See docs/tuning.md."""

import dataclasses
import itertools
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import tomli_w
from msgspec.structs import replace

from fcs.errors import InputError
from fcs.laws.built_in.dnn import DnnSettings
from fcs.signals import INPUTS
from fcs.tables import convert, to_plain
from hil.design import loop, margins, probes, search
from hil.design.cases import gather
from hil.design.margins import Margins
from hil.design.probes import Probe
from hil.files import write_settings
from hil.flying.inprocess import fly_unrecorded
from hil.flying.prepare import with_controller
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import Scenario

LAW = "dnn"
STAGES = search.STAGES + len(INPUTS) * len(probes.KINDS) + 1


@dataclass(frozen=True, eq=False)
class Tuning:
    """Described in docs/api.md."""

    scenario: Scenario = field(repr=False)
    cases: dict[str, int]
    damping: dict[str, float]
    margins: dict[str, Margins]
    worst_margins: dict[str, Margins]
    probes: list[Probe]
    summary: dict[str, Any] = field(repr=False)
    reasons: list[str]

    @property
    def passed(self) -> bool:
        return not self.reasons

    @property
    def controller(self) -> dict[str, Any]:
        return self.scenario.controller

    def write(self, file: str | PathLike[str], *, force: bool = False) -> None:
        """The whole scenario, naming its vehicle relative to `file`."""
        path, scenario = Path(file), self.scenario
        check_out(path, scenario, force=force)
        if scenario.vehicle:
            scenario = replace(scenario, vehicle=os.path.relpath(scenario.vehicle, path.parent.resolve()))
        write_settings(path, tomli_w.dumps(to_plain(scenario)), force=force)


def check_out(path: Path, scenario: Scenario, *, force: bool) -> None:
    """What would make the writing fail, or cost the user a file, is known before any work."""
    if scenario.vehicle and path.exists() and path.samefile(scenario.vehicle):
        raise InputError(f"{path}: this is the vehicle's file; choose another name")
    if path.exists() and not (force and path.is_file()):
        write_settings(path, "", force=False)  # refuses, and says why


def tune(plan: Plan, on_progress: Callable[[int], None] = lambda done: None) -> Tuning:
    """`plan` has its controller filled in. Settings that are not tuned stay as it has them."""
    table = dict(plan.scenario.controller)
    if (law_name := table.pop("law")) != LAW:
        raise InputError(f"{plan.source}: controller.law: only {LAW} is tuned, not {law_name}")
    stages, rate_hz = itertools.count(1), plan.scenario.rate_hz

    def on_stage() -> None:
        on_progress(next(stages))

    cases = gather(plan)
    settings = search.search(
        plan, convert(table, DnnSettings, plan.source, "controller"), cases.all, on_stage
    )
    vehicle = plan.scenario.vehicle and str(Path(plan.scenario.vehicle).resolve())
    scenario = replace(plan.scenario, vehicle=vehicle, controller={"law": LAW} | to_plain(settings))
    setup = with_controller(dataclasses.replace(plan, scenario=scenario))

    law = loop.law(settings, rate_hz)
    decay, damping, _ = search.Judge(plan, cases.all).damping(law)
    stable = decay > 0
    found = [
        margins.margins(loop.plant(plan, case), law, rate_hz)
        for case in itertools.compress(cases.all, stable)
    ]
    nominal = found[0] if stable[0] else []
    flown = []
    for (index, of_input), kind in itertools.product(enumerate(nominal), probes.KINDS):
        flown.append(probes.probe(setup, index, of_input, kind))
        on_stage()
    summary = fly_unrecorded(setup)
    on_progress(STAGES)

    reasons = list(summary.reasons)
    if not stable[0]:
        reasons.append("no settings were found that make the vehicle stable at the start")
    return Tuning(
        setup.plan.scenario,
        cases={
            "linearised": len(cases.all),
            "skipped": cases.skipped,
            "stand_ins": cases.stand_ins,
            "unstable": int((~stable).sum()),
        },
        damping={"nominal": float(damping[0]), "worst": float(damping.min())},
        margins=dict(zip(INPUTS, nominal, strict=False)),
        worst_margins={
            name: margins.worst([each[i] for each in found]) for i, name in enumerate(INPUTS) if found
        },
        probes=[probe for probe in flown if probe],
        summary=msgspec.to_builtins(summary),
        reasons=reasons,
    )
