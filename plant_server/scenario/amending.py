"""A change in flight is the same as an entry of the scenario. These make that entry, at a tick."""

from typing import Any, TypeVar

from msgspec.structs import replace

from plant_server.scenario.spec import Command, Retune, Scenario
from plant_server.world.faults import SLOW_STARTERS, AnyFault, Fault, Gust, tick_at

TARGETS = ("velocity_ft_s", "altitude_ft")

AtATime = TypeVar("AtATime", bound=Command | Retune)
SomeFault = TypeVar("SomeFault", bound=Fault)


def with_command(scenario: Scenario, tick: int, command: Command) -> Scenario:
    """It replaces the targets of any other command on its tick."""
    replaced: dict[str, Any] = {key: None for key in TARGETS if getattr(command, key) is not None}
    others = []
    for other in scenario.commands:
        if tick_at(other.at_s, scenario.rate_hz) == tick:
            other = replace(other, **replaced)
            if other.velocity_ft_s is None and other.altitude_ft is None:
                continue
        others.append(other)
    return replace(scenario, commands=_inserted(tuple(others), command, tick, scenario.rate_hz))


def with_retune(scenario: Scenario, tick: int, retune: Retune) -> Scenario:
    return replace(scenario, retunes=_inserted(scenario.retunes, retune, tick, scenario.rate_hz))


def with_fault(scenario: Scenario, tick: int, fault: AnyFault) -> Scenario:
    return replace(scenario, faults=(*scenario.faults, replace(fault, start_s=tick / scenario.rate_hz)))


def ended(fault: SomeFault, tick: int, rate_hz: float) -> tuple[SomeFault, ...]:
    """What is left of it if it acts no more from `tick` on: nothing, if it has not yet acted.

    Raises ValueError for a gust that is blowing.
    """
    window = fault.window(rate_hz)
    if tick not in window:
        return (fault,) if tick >= window.stop else ()
    if tick <= window.start + isinstance(fault, SLOW_STARTERS):
        return ()
    if isinstance(fault, Gust):
        raise ValueError("a gust takes its shape from its duration, so it can only end by itself")
    return (replace(fault, duration_s=round(tick / rate_hz - fault.start_s, 9)),)


def _inserted(entries: tuple[AtATime, ...], entry: AtATime, tick: int, rate_hz: float) -> tuple[AtATime, ...]:
    """After the others of its tick."""
    place = sum(tick_at(other.at_s, rate_hz) <= tick for other in entries)
    at_s = max(tick / rate_hz, entries[place - 1].at_s if place else 0)
    return (*entries[:place], replace(entry, at_s=at_s), *entries[place:])
