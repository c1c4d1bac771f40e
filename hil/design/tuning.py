"""Tunes `dnn` or `dnn-kalman` for a scenario's vehicle, then checks the result. See docs/tuning.md."""

import dataclasses
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from fcs.errors import InputError
from fcs.laws.built_in import dnn, dnn_kalman
from fcs.signals import INPUTS
from fcs.tables import TomlTable, convert, to_plain
from hil.design import loop, margins, probes, search, trials
from hil.design.cases import gather
from hil.design.margins import Margins
from hil.design.probes import Probe
from hil.flying.inprocess import fly_unrecorded
from hil.flying.prepare import Setup, with_controller
from hil.flying.saving import write_scenario
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import PACKAGED

STAGES = {
    dnn.SPEC.name: search.STAGES + len(INPUTS) * len(probes.KINDS) + 1,
    dnn_kalman.SPEC.name: trials.STAGES + 1,
}


@dataclass(frozen=True, eq=False)
class Tuning:
    """The result of tuning. See docs/api.md."""

    scenario: Scenario = field(repr=False)
    summary: dict[str, Any] = field(repr=False)
    reasons: list[str]
    cases: dict[str, int]
    # From the linear model, which `dnn` alone has:
    damping: dict[str, float] = field(default_factory=dict)
    margins: dict[str, Margins] = field(default_factory=dict)
    worst_margins: dict[str, Margins] = field(default_factory=dict)
    probes: list[Probe] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not self.reasons

    @property
    def controller(self) -> dict[str, Any]:
        return self.scenario.controller

    def write(self, file: str | PathLike[str], *, force: bool = False) -> None:
        """Write the tuned scenario, with its vehicle named relative to `file`."""
        write_scenario(Path(file), self.scenario, force=force)


def stages(plan: Plan) -> int:
    if (law := plan.scenario.controller["law"]) not in STAGES:
        raise InputError(f"{plan.source}: controller.law: only {' and '.join(STAGES)} are tuned, not {law}")
    return STAGES[law]


def tune(plan: Plan, on_progress: Callable[[int], None] = lambda done: None) -> Tuning:
    """Tune the law of `plan`, whose controller must be filled in. Untuned settings keep their values."""
    if plan.scenario.retunes:
        raise InputError(
            f"{plan.source}: retunes: they would replace the tuned settings in flight; remove them"
        )
    table, total, done = dict(plan.scenario.controller), stages(plan), itertools.count(1)
    method = _by_linear_model if table.pop("law") == dnn.SPEC.name else _by_trials
    tuned = method(plan, table, lambda: on_progress(min(next(done), total)))
    on_progress(total)
    return tuned


def _with_settings(plan: Plan, settings: TomlTable) -> Setup:
    vehicle = plan.scenario.vehicle
    if vehicle and vehicle not in PACKAGED:
        vehicle = str(Path(vehicle).resolve())
    scenario = replace(
        plan.scenario, vehicle=vehicle, controller=plan.scenario.controller | to_plain(settings)
    )
    return with_controller(dataclasses.replace(plan, scenario=scenario))


def _by_trials(plan: Plan, table: dict[str, Any], on_stage: Callable[[], None]) -> Tuning:
    given = convert(table, dnn_kalman.DnnKalmanSettings, plan.source, "controller")
    tried = trials.tune(plan, given, on_stage)
    setup = _with_settings(plan, tried.settings)
    summary = fly_unrecorded(setup)
    cases = {"flown": tried.flown, "failed": tried.failed}
    reasons = list(summary.reasons)
    if 2 * tried.failed > tried.flown:
        reasons.append(f"{tried.failed} of {tried.flown} further dispersed vehicles failed")
    return Tuning(setup.plan.scenario, msgspec.to_builtins(summary), reasons, cases)


def _by_linear_model(plan: Plan, table: dict[str, Any], on_stage: Callable[[], None]) -> Tuning:
    cases, rate_hz = gather(plan), plan.scenario.rate_hz
    given = convert(table, dnn.DnnSettings, plan.source, "controller")
    settings = search.search(plan, given, cases.all, on_stage)
    setup = _with_settings(plan, settings)

    law = loop.law(settings, rate_hz)
    decay, damping, _ = search.Scorer(plan, cases.all).damping(law)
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
