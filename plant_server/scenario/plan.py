"""A scenario, checked and resolved into all that a flight needs, before anything starts."""

import copy
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from fcs.errors import InputError
from fcs.link import endpoints
from fcs.link.handshake import PROTOCOL, Mode, Welcome
from fcs.signals import STATES
from fcs.tables import anchor_law, convert, read_toml, to_plain
from plant_server.scenario import checks
from plant_server.scenario.overrides import assign
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import DEFAULT_VEHICLE, PACKAGED, Vehicle, load_vehicle
from plant_server.vehicle.trim import Trim, trim
from plant_server.world import faults
from plant_server.world.channel import longest_delay
from plant_server.world.faults import Fault
from plant_server.world.plant import Plant
from plant_server.world.schedule import Effect
from plant_server.world.stimuli import Stimuli, Stimulus

MAX_LINK_DELAY_S = 10
TELEMETRY_REMEDY = "is refused, since telemetry is not encrypted; forward the port with ssh"

Scheduling = Callable[[Iterable[Fault], float, int], Stimuli]


@dataclass(frozen=True)
class Past:
    """What a branch takes from the run that it continues."""

    parent: Path
    tick: int  # where it branches
    irregular: bytes  # the parent's ticks with unusual flags, as int64 pairs of tick and flags
    witness_tick: int  # the last recorded tick up to the branch, where the state must equal the parent's
    witness: tuple[float, ...]
    tolerance: float
    freezes: int  # the parent's freezes among the inherited ticks


@dataclass(frozen=True)
class Plan:
    scenario: Scenario
    vehicle: Vehicle
    trim: Trim
    stimuli: Stimuli
    source: str  # for messages
    law_signals: tuple[str, ...] = ()  # set if the law is known before its hello
    live: bool = False  # whether it can be changed in flight
    past: Past | None = None

    def plant(self) -> Plant:
        scenario = self.scenario
        flown = scenario.reference, self.stimuli.vehicle, scenario.start.offset
        return Plant(self.vehicle, scenario.fuel, self.trim, scenario.rate_hz, *flown)

    def welcome(self, session: int, mode: Mode, tick: int, actuators: tuple[float, float]) -> Welcome:
        low, high = self.vehicle.actuators.limits()
        scenario = self.scenario
        timing = scenario.rate_hz, scenario.delay_ticks, tick
        history = scenario.hold_ticks + scenario.delay_ticks + 1  # the longest wait for an answer
        return Welcome(PROTOCOL, session, mode, *timing, actuators, low, high, history)


class Loaded(NamedTuple):
    scenario: Scenario
    vehicle: Vehicle
    source: str


def load_plan(path: Path | None, overrides: Mapping[str, Any]) -> Plan:
    return make_plan(*load_scenario(path, overrides))


def load_scenario(
    path: Path | None, overrides: Mapping[str, Any], amend: Callable[[dict[str, Any]], None] | None = None
) -> Loaded:
    """Read, `amend`, then override. Paths in the file are relative to it, and others to the working
    directory."""
    source = " with overrides" if overrides else ""
    source = f"{path}{source}" if path else f"scenario{source}"
    document = read_toml(path) if path else {}
    for table, key in ((document, "vehicle"), (document.get("link"), "keys")):
        if path and isinstance(table, dict) and isinstance(table.get(key), str):
            if key == "vehicle" and table[key] in PACKAGED:
                continue
            table[key] = str(path.parent / table[key])
    if path:
        anchor_law(document.get("controller"), path.parent)
    document.setdefault("commands", to_plain(Scenario())["commands"])
    if amend:
        amend(document)
    written = {key: document[key] for key in ("duration_s", "full_duration_s") if key in document}
    for key, value in overrides.items():
        assign(document, key, copy.deepcopy(value))
    scenario = convert(document, Scenario, source)
    if scenario.commands_cut_off and "full_duration_s" not in overrides:
        own = convert(written, Scenario, source)
        scenario = replace(scenario, full_duration_s=own.full_duration_s or own.duration_s)
    if scenario.link.keys:
        scenario = replace(
            scenario, link=replace(scenario.link, keys=str(Path(scenario.link.keys).resolve()))
        )
    try:
        vehicle = load_vehicle(Path(scenario.vehicle or DEFAULT_VEHICLE))
    except InputError as error:
        raise InputError(f"{source}: vehicle: {error}") from None
    checks.check(scenario, vehicle, source)
    return Loaded(scenario, vehicle, source)


def make_plan(
    scenario: Scenario,
    vehicle: Vehicle,
    source: str,
    start: Trim | None = None,
    schedule: Scheduling = faults.schedule,
) -> Plan:
    levels = vehicle.fuel.level
    if not levels[0] <= scenario.fuel <= levels[-1]:
        raise InputError(f"{source}: fuel: the vehicle's table covers {levels[0]:g} to {levels[-1]:g}")
    stimuli = compile_stimuli(scenario, source, schedule)
    key = "start"
    try:
        start = start or trim(
            vehicle, scenario.fuel, scenario.start.velocity_ft_s, scenario.start.altitude_ft
        )
        _check_offset(scenario, vehicle, start)
        key = "link.endpoint"
        if scenario.link.endpoint:
            endpoints.checked(scenario.link.endpoint, secured=True)  # keys are checked on binding
        key = "telemetry.endpoint"
        if scenario.telemetry.endpoint:
            endpoints.checked(scenario.telemetry.endpoint, secured=False, remedy=TELEMETRY_REMEDY)
    except InputError as error:
        raise type(error)(f"{source}: {key}: {error}") from None
    return Plan(scenario, vehicle, start, stimuli, source)


def compile_stimuli(scenario: Scenario, source: str, schedule: Scheduling = faults.schedule) -> Stimuli:
    stimuli = schedule(scenario.faults + scenario.excitation, scenario.rate_hz, scenario.seed)
    if max(map(longest_delay, (stimuli.downlink, stimuli.uplink))) > MAX_LINK_DELAY_S * scenario.rate_hz:
        raise InputError(f"{source}: faults: link delays add up to more than {MAX_LINK_DELAY_S} s")
    for command in scenario.commands:
        tick = faults.tick_at(command.at_s, scenario.rate_hz)
        for channel, value in enumerate((command.velocity_ft_s, command.altitude_ft)):
            if value is not None:
                stimuli.vehicle.append(Stimulus(Effect.COMMAND, channel, value, start=tick, end=tick + 1))
    return stimuli


def _check_offset(scenario: Scenario, vehicle: Vehicle, start: Trim) -> None:
    for name, offset in scenario.start.offset.items():
        low, high = vehicle.bounds().get(name, (-math.inf, math.inf))
        if not low <= (value := start.state[STATES.index(name)] + offset) <= high:
            raise InputError(f"offset.{name}: it gives {value:g}, outside the envelope's {low:g} to {high:g}")
