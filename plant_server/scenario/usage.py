"""Refuses an override that a command would ignore.

One scenario file serves several commands, so it may hold keys that only some of them use. A key passed
directly to a command, with `--set` or as an override, is a mistake if that command ignores it.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from fcs.errors import InputError
from plant_server.scenario.overrides import steps
from plant_server.scenario.spec import Scenario

Unused = Mapping[str, str]  # maps a key or table to the reason why it is unused

_ONE_FLIGHT = {"dispersion": "only hil campaign disperses vehicles"}
_NO_LINK = dict.fromkeys(
    ("link.endpoint", "link.keys", "link.frames", "link.on_silence", "realtime"),
    "a flight in process has no link and no clock",
)
_NO_CLOCK = dict.fromkeys(
    ("link.on_silence", "realtime.priority", "realtime.lock_memory"), "it applies only in realtime mode"
)
_NO_RECORD = dict.fromkeys(("record", "telemetry"), "ticks are neither kept nor published; fly a case alone")

BY_MODE: dict[str, Unused] = {
    "realtime": _ONE_FLIGHT,
    "lockstep": _ONE_FLIGHT | _NO_CLOCK,
    "inprocess": _ONE_FLIGHT | _NO_LINK,
}
CAMPAIGN = _NO_LINK | _NO_RECORD
SWEEP = CAMPAIGN | _ONE_FLIGHT
TRIM_KEYS = ("vehicle", "fuel", "start")


def all_but(used: tuple[str, ...], why: str) -> Unused:
    return {
        key: why for key in (*Scenario.__struct_fields__, "start.offset") if key not in ("version", *used)
    }


def keys(overrides: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield the dotted key of each overridden value, descending into tables."""
    for key, value in overrides.items():
        dotted = prefix + ".".join(steps(key))
        if isinstance(value, dict):
            yield from keys(value, f"{dotted}.")
        else:
            yield dotted


def refuse(overrides: Mapping[str, Any], unused: Unused, scenario: Scenario) -> None:
    if not scenario.telemetry.endpoint:
        unused = {"telemetry.rate_hz": "there is no telemetry.endpoint", **unused}
    for key in keys(overrides):
        for part, why in unused.items():
            if f"{key}.".startswith(f"{part}."):
                raise InputError(f"{key}: it would be ignored, because {why}")
