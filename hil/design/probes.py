"""Checks a margin in nonlinear flight: the compiled law, with one command scaled or delayed."""

import dataclasses
import math
from collections import deque
from typing import Any, NamedTuple

from fcs.laws.catalogue import Controller
from fcs.laws.interface import Measurement, Reference
from fcs.laws.own.python_law import PythonLaw
from fcs.link.handshake import Welcome
from fcs.loop.pilot import Pilot
from fcs.signals import INPUTS, STATES
from hil.design import loop
from hil.design.level import level_flight
from hil.design.margins import Margins
from hil.flying.inprocess import fly_unrecorded
from hil.flying.prepare import Setup
from plant_server.scenario.plan import make_plan
from plant_server.world.faults import LinkDelay

STEP = 0.1  # the two flights are this share either side of the margin
KICK, KICK_S = 1e-5, 0.1  # a pulse on the command, small enough that no actuator saturates in a stable flight
PERIODS, SHORTEST_S, LONGEST_S = 12, 12.0, 240.0
KINDS = ("gain_down", "gain_up", "delay_s")  # a phase lag is flown as a delay


class Probe(NamedTuple):
    input: str
    margin: str  # one of KINDS
    inside: float
    beyond: float
    stable_inside: bool
    stable_beyond: bool

    @property
    def confirmed(self) -> bool:
        return self.stable_inside and not self.stable_beyond


class PerturbedLaw:
    """Wraps the compiled law, and scales or delays one of its commands without the law knowing."""

    def __init__(
        self, session: Welcome, controller: Controller, index: int, gain: float, ticks: int, sent: list[float]
    ) -> None:
        self.pilot = Pilot(controller.build(session), session)
        self.index, self.gain, self.trim, self.sent = index, gain, session.actuators[index], sent
        self.waiting = deque([0.0] * ticks)
        self.sample: dict[str, Any] = {"valid": 2 ** len(STATES) - 1}
        self.frame: dict[str, Any] = {"session": session.session, "sample": self.sample}

    def step(self, measurement: Measurement, reference: Reference) -> list[float]:
        self.frame["tick"] = self.frame["sample_tick"] = measurement.tick
        self.sample["state"], self.sample["reference"] = measurement.state, reference
        command: list[float] = self.pilot.step(self.frame)["command"]
        self.waiting.append(command[self.index] - self.trim)
        self.sent.append(self.gain * self.waiting.popleft())
        command[self.index] = self.trim + self.sent[-1] + KICK * (measurement.time_s < KICK_S)
        return command


def probe(setup: Setup, index: int, margins: Margins, kind: str) -> Probe | None:
    """Fly just inside and just beyond one margin of input `index`. Returns None if it has no limit."""
    value, frequency = getattr(margins, kind)
    if math.isnan(frequency):
        return None
    duration_s = min(max(PERIODS * math.tau / frequency, SHORTEST_S), LONGEST_S)
    if kind == "delay_s":
        rate_hz = setup.plan.scenario.rate_hz
        ticks = math.floor(value * (1 - STEP) * rate_hz), math.ceil(value * (1 + STEP) * rate_hz)
        inside, beyond = (count / rate_hz for count in ticks)
        stable = [is_stable(setup, index, 1.0, count, duration_s) for count in ticks]
    else:
        step = STEP if kind == "gain_up" else -STEP
        inside, beyond = value * (1 - step), value * (1 + step)
        stable = [is_stable(setup, index, gain, 0, duration_s) for gain in (inside, beyond)]
    return Probe(INPUTS[index], kind, inside, beyond, *stable)


def is_stable(setup: Setup, index: int, gain: float, ticks: int, duration_s: float) -> bool:
    """Whether a kick dies away, in level flight at the start with no fault but the link's delay."""
    plan = setup.plan
    scenario = plan.scenario
    link_s = (loop.delay_ticks(plan) - scenario.delay_ticks) / scenario.rate_hz
    level = level_flight(scenario, duration_s, (LinkDelay(direction="commands", delay_s=link_s),))
    sent: list[float] = []
    changes = {"controller": setup.controller, "index": index, "gain": gain, "ticks": ticks, "sent": sent}
    perturbed = dataclasses.replace(
        setup.controller, build=lambda session: PythonLaw(session, PerturbedLaw, changes)
    )
    summary = fly_unrecorded(Setup(make_plan(level, plan.vehicle, plan.source, plan.trim), perturbed))
    if summary.ticks < level.ticks:
        return False
    quarter = len(sent) // 4
    earlier, last = (max(part) - min(part) for part in (sent[-2 * quarter : -quarter], sent[-quarter:]))
    return last < KICK / 1000 or last < min(earlier, 30 * KICK)  # saturation can bound a large oscillation
