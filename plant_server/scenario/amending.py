"""Turns a change made in flight into the equivalent scenario entry at a given tick."""

from typing import Any, TypeVar

from msgspec.structs import replace

from plant_server.scenario.spec import Command, Retune, Scenario
from plant_server.world.faults import SLOW_STARTERS, AnyFault, Fault, Gust, tick_at

TARGETS = ("velocity_ft_s", "altitude_ft")

AtATime = TypeVar("AtATime", bound=Command | Retune)
SomeFault = TypeVar("SomeFault", bound=Fault)


def with_command(scenario: Scenario, tick: int, command: Command) -> Scenario:
    """Add `command` at `tick`. It overrides the same targets of any other command on that tick."""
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
    """Return `fault` cut short at `tick`, or an empty tuple if it has not yet acted.

    Raises ValueError for a gust in progress.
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
    """Insert `entry` at `tick`, after any other entries on that tick."""
    place = sum(tick_at(other.at_s, rate_hz) <= tick for other in entries)
    at_s = max(tick / rate_hz, entries[place - 1].at_s if place else 0)
    return (*entries[:place], replace(entry, at_s=at_s), *entries[place:])
