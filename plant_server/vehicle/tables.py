"""Aerodynamic tables: a coefficient on a full grid, as a user's file gives it and as a vehicle holds it."""

import math
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, get_args

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from fcs.errors import InputError
from fcs.signals import SIGNALS, in_degrees
from fcs.tables import Finite, TomlTable, suggestion

Input = Literal[
    "alpha_rad", "elevator_rad", "phi", "pitch_rate_rad_s", "velocity_ft_s", "altitude_ft", "mach"
]
INPUTS = get_args(Input)  # in the order of lookup.pxd
MAX_POINTS = 250_000  # in all the tables of a vehicle, so that its stored copy stays within a file's limit
MAX_AXIS = 1000
LARGEST_ANGLE_RAD = 1.6  # a column with larger values must be in degrees

Array = NDArray[np.float64]
Axis = Annotated[tuple[Finite, ...], Meta(min_length=2, max_length=MAX_AXIS)]


class Grid(TomlTable, frozen=True):
    inputs: Annotated[tuple[Input, ...], Meta(min_length=1)]
    axes: tuple[Axis, ...]
    values: bytes  # little-endian doubles, with the last input changing fastest; a file holds them in base64

    def __post_init__(self) -> None:
        if not len(set(self.inputs)) == len(self.inputs) == len(self.axes):
            raise ValueError("inputs and axes must each have one entry for every input")
        if any(low >= high for axis in self.axes for low, high in pairwise(axis)):
            raise ValueError("axes: each must rise")
        if len(self.values) != 8 * math.prod(map(len, self.axes)) or not np.isfinite(self.array()).all():
            raise ValueError("values: expected a finite number for every grid point")

    def array(self) -> Array:
        return np.frombuffer(self.values, "<f8").reshape([len(axis) for axis in self.axes])


def read_points(
    path: Path, coefficient: str, inputs: Collection[str], others: Collection[str]
) -> dict[str, Array]:
    """Read the column `coefficient` and those `inputs` that the file has, with angles in radians.

    The file may also hold the coefficients `others`. Any other column is refused, since it could be an input
    that would be ignored.
    """
    from plant_server.vehicle.columns import open_source  # Arrow is slow to import

    spellings = {spelt: name for name in inputs for spelt in (name, in_degrees(name))}
    source = open_source(path, (coefficient, *spellings))
    for name in (name for name in source.names if name and name not in (*spellings, coefficient, *others)):
        hint = suggestion(name, (coefficient, *spellings)) or f"; the inputs can be {', '.join(inputs)}"
        raise InputError(f"{path}: column {name}: it is neither an input nor a coefficient{hint}")
    if coefficient not in source.names or not spellings.keys() & set(source.names):
        raise InputError(f"{path}: needs a column named {coefficient}, and some of {', '.join(inputs)}")
    columns = {}
    for spelt, values in source.read((coefficient, *spellings), MAX_POINTS).items():
        name = spellings.get(spelt, spelt)
        if name in columns:
            raise InputError(f"{path}: it has both {name} and {in_degrees(name)}")
        if (bad := ~(np.abs(values) <= 1e12)).any():
            raise InputError(f"{path}: data row {bad.argmax() + 1}: {spelt} is empty or not finite")
        columns[name] = values if name == spelt else np.radians(values)
        stated, unit = (
            source.units.get(spelt, "").strip("[]()"),
            SIGNALS[spelt].unit if spelt in SIGNALS else "",
        )
        if stated not in ("", "-", "1", unit):
            raise InputError(
                f"{path}: column {spelt}: its units row says {stated}; expected {unit or 'none'}"
            )
        if name.endswith("_rad") and (np.abs(columns[name]) > LARGEST_ANGLE_RAD).any():
            raise InputError(
                f"{path}: column {spelt}: it is not in radians; for degrees, name it {in_degrees(name)}"
            )
    if source.notes:
        raise InputError(f"{path}: its last line is cut short")
    return columns


def read_grid(path: Path, coefficient: str, others: Collection[str]) -> Grid:
    """Read a coefficient's full grid from a file, leaving out any input that has only one value."""
    columns = read_points(path, coefficient, INPUTS, others)
    placed = {name: np.unique(columns[name], return_inverse=True) for name in INPUTS if name in columns}
    placed = {name: (axis, index) for name, (axis, index) in placed.items() if len(axis) > 1}
    shape = [len(axis) for axis, _ in placed.values()]
    if not shape:
        raise InputError(f"{path}: no input has two different values")
    if max(shape) > MAX_AXIS or math.prod(shape) > 100 * MAX_POINTS:
        counts = ", ".join(f"{count} of {name}" for name, count in zip(placed, shape, strict=True))
        raise InputError(
            f"{path}: expected a full grid of up to {MAX_AXIS} values per input, but it has {counts}"
        )

    def point(flat: int) -> str:
        indices = zip(placed.items(), np.unravel_index(flat, shape), strict=True)
        return ", ".join(_in_both_units(name, axis[index]) for (name, (axis, _)), index in indices)

    flat = np.ravel_multi_index([index for _, index in placed.values()], shape)
    order = np.argsort(flat, kind="stable")
    if len(twins := np.flatnonzero(np.diff(flat[order]) == 0)):
        first, second = order[twins[0] : twins[0] + 2]
        raise InputError(
            f"{path}: data rows {first + 1} and {second + 1} both give the point {point(flat[first])}"
        )
    if lacking := math.prod(shape) - len(flat):
        missing = int(np.append(flat[order] != np.arange(len(flat)), True).argmax())
        raise InputError(f"{path}: the grid point {point(missing)} is missing ({lacking:,} missing in all)")
    axes = tuple(tuple(axis.tolist()) for axis, _ in placed.values())
    return Grid(tuple(placed), axes, columns[coefficient][order].astype("<f8").tobytes())


def _in_both_units(name: str, value: float) -> str:
    return f"{name} = {value:.10g}" + (f" ({math.degrees(value):.6g} deg)" if name.endswith("_rad") else "")
