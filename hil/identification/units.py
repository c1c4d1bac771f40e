"""The user's own column names and units, and what a wrong scale suggests."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fcs import signals
from fcs.errors import InputError
from fcs.signals import INPUTS, STATES, in_degrees
from fcs.tables import TomlTable, convert, read_toml, suggestion
from plant_server.vehicle.columns import Source, plain

NAMES = ("time_s", *STATES, *INPUTS, "fuel")
FOOT_M, DEGREE = 0.3048, math.radians(1)
# For each of our units, the factors that convert other units to it.
UNITS = {
    "s": {"s": 1.0, "sec": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9},
    "ft": {"ft": 1.0, "m": 1 / FOOT_M, "km": 1000 / FOOT_M},
    "ft/s": {
        "ft/s": 1.0,
        "m/s": 1 / FOOT_M,
        "km/h": 1 / 3.6 / FOOT_M,
        "kt": 1852 / 3600 / FOOT_M,
        "mph": 22 / 15,
    },
    "rad": {"rad": 1.0, "deg": DEGREE},
    "rad/s": {"rad/s": 1.0, "deg/s": DEGREE},
    "1/s": {"1/s": 1.0},
    "": {"1": 1.0, "%": 0.01},
}


class Column(TomlTable, frozen=True):
    column: str | None = None  # by default, our own name
    unit: str | None = None


Mapped = Mapping[str, Column]


def units_of(name: str) -> dict[str, float]:
    return UNITS[signals.SIGNALS[name].unit if name in signals.SIGNALS else ""]


def read_mapping(given: Path | Mapping[str, Any] | None) -> Mapped:
    source, document = (given, read_toml(given)) if isinstance(given, Path) else ("columns", given or {})
    mapped = {}
    for name, entry in document.items():
        if name not in NAMES:
            raise InputError(f"{source}: {name}: it is not a signal of a record{suggestion(name, NAMES)}")
        mapped[name] = column = convert(
            {"column": entry} if isinstance(entry, str) else entry, Column, source, name
        )
        if column.unit is not None and column.unit not in units_of(name):
            raise InputError(f"{source}: {name}.unit: expected one of {', '.join(units_of(name))}")
    return mapped


def spellings(mapped: Mapped) -> list[str]:
    """Return every column name that a file's header may use."""
    return [*NAMES, *map(in_degrees, NAMES), *(plain(one.column) for one in mapped.values() if one.column)]


def locate(name: str, source: Source, mapped: Mapped) -> tuple[str, float] | None:
    """Return the file's column for a signal and the factor that converts it to our unit, or None."""
    entry, units = mapped.get(name, Column()), units_of(name)
    in_file = plain(entry.column or name)
    if in_file not in source.names and not entry.column and in_degrees(name) in source.names:
        return in_degrees(name), DEGREE
    if in_file not in source.names:
        if entry.column:
            raise InputError(
                f"{source.path}: it has no column {entry.column}{suggestion(in_file, source.names)}"
            )
        return None
    stated = source.units.get(in_file, "").strip("[]()")
    if entry.unit is None and not entry.column and units.get(stated, 1) != 1:
        raise InputError(f"{source.path}: column {name}: its units row says {stated}; {remedy(name, stated)}")
    if entry.unit is None and entry.column and stated not in ("", "-", *units):
        raise InputError(
            f"{source.path}: column {in_file}: its unit {stated} is not one of {', '.join(units)}"
        )
    return in_file, units[entry.unit] if entry.unit else units.get(stated, 1.0)


def remedy(name: str, unit: str) -> str:
    return f'if so, put {name} = {{ unit = "{unit}" }} in a file for --columns'


def guess(factors: Mapping[str, float], within: float = 0.02) -> str:
    """Suggest a unit that explains the correction in `factors` for one column. Returns "" if none does."""
    misses = [
        (abs(factor / size - 1), name, unit)
        for name, factor in factors.items()
        for unit, size in units_of(name).items()
        if size != 1
    ]
    miss, name, unit = min(misses)
    return f"; {name} seems to be in {unit}; {remedy(name, unit)}" if miss < within else ""
