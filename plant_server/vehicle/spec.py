"""The vehicle file. fahv.toml is the packaged default, and shows every key."""

import math
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from fcs.errors import InputError
from fcs.tables import Finite, Fraction, Positive, TomlTable, convert, read_toml, suggestion
from plant_server.vehicle.networks import Networks
from plant_server.vehicle.tables import MAX_POINTS, Grid, read_grid

PACKAGED = {name: Path(__file__).with_name(f"{name}.toml") for name in ("fahv", "parker")}
DEFAULT_VEHICLE = PACKAGED["fahv"]
MAX_FUEL_LEVELS = 32

# Faster than this, a 1 ms Runge-Kutta step is no longer faithful.
MAX_FREQUENCY_RAD_S = 1000
Frequency = Annotated[float, Meta(gt=0, le=MAX_FREQUENCY_RAD_S)]
Range = tuple[Finite, Finite]
LEVELS = Meta(min_length=1, max_length=MAX_FUEL_LEVELS)

# The terms of a coefficient, and how many numbers each has.
TERMS = {"alpha": 4, "elevator": 2, "canard": 2, "eta": 3}


class Ranged(TomlTable, frozen=True):
    """A table in which every pair of numbers is a [low, high] range."""

    def __post_init__(self) -> None:
        for name, value in msgspec.structs.asdict(self).items():
            if isinstance(value, tuple) and not value[0] < value[1]:
                raise ValueError(f"{name}: expected [low, high] with low < high, got {list(value)}")


class Geometry(TomlTable, frozen=True):
    area_ft2: Positive
    chord_ft: Positive
    thrust_arm_ft: Finite


class Environment(TomlTable, frozen=True):
    gravity_ft_s2: Positive
    sea_level_density_slug_ft3: Positive
    scale_height_ft: Positive


class Fuel(TomlTable, frozen=True):
    level: Annotated[tuple[Fraction, ...], LEVELS]
    mass_slug: tuple[Positive, ...]
    inertia_slug_ft2: tuple[Positive, ...]
    mode1_rad_s: tuple[Frequency, ...]
    mode2_rad_s: tuple[Frequency, ...]
    mode3_rad_s: tuple[Frequency, ...]

    def __post_init__(self) -> None:
        if any(low >= high for low, high in pairwise(self.level)):
            raise ValueError("level: the levels must rise")
        for name, column in msgspec.structs.asdict(self).items():
            if len(column) != len(self.level):
                raise ValueError(f"{name}: has {len(column)} values for {len(self.level)} levels")


class Coefficient(TomlTable, frozen=True):
    alpha: Annotated[tuple[Finite, ...], Meta(max_length=TERMS["alpha"])] = ()
    elevator: Annotated[tuple[Finite, ...], Meta(max_length=TERMS["elevator"])] = ()
    canard: Annotated[tuple[Finite, ...], Meta(max_length=TERMS["canard"])] = ()
    eta: Annotated[tuple[Finite, ...], Meta(max_length=TERMS["eta"])] = ()

    def flat(self) -> list[float]:
        return [value for term, size in TERMS.items() for value in (*getattr(self, term), 0, 0, 0, 0)[:size]]


class Coefficients(TomlTable, frozen=True):
    thrust_per_phi: Coefficient = Coefficient()
    thrust: Coefficient = Coefficient()
    lift: Coefficient = Coefficient()
    drag: Coefficient = Coefficient()
    moment: Coefficient = Coefficient()
    mode1: Coefficient = Coefficient()
    mode2: Coefficient = Coefficient()
    mode3: Coefficient = Coefficient()


COEFFICIENTS = Coefficients.__struct_fields__


class Actuator(Ranged, frozen=True):
    frequency_rad_s: Frequency
    damping: Annotated[float, Meta(gt=0, le=1.25)]


class Throttle(Actuator, frozen=True):
    range: Range
    rate_per_s: Positive | None = None


class Elevator(Actuator, frozen=True):
    range_deg: Range
    rate_deg_s: Positive | None = None


class Actuators(TomlTable, frozen=True):
    phi: Throttle
    elevator: Elevator

    def limits(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """The lowest and the highest (phi, elevator_rad)."""
        low, high = zip(self.phi.range, map(math.radians, self.elevator.range_deg), strict=True)
        return low, high

    def rate_limits(self) -> tuple[float, float]:
        return self.phi.rate_per_s or math.inf, math.radians(self.elevator.rate_deg_s or math.inf)


class Envelope(Ranged, frozen=True):
    velocity_ft_s: tuple[Positive, Positive]
    altitude_ft: Range
    alpha_deg: Range
    phi: Range | None = None  # limits on the actuators, for a fit that does not cover their full travel
    elevator_deg: Range | None = None

    def bounds(self) -> dict[str, tuple[float, float]]:
        """Return the bounds keyed by state or input name, with angles in radians."""
        return {
            key.replace("_deg", "_rad"): (math.radians(pair[0]), math.radians(pair[1]))
            if "_deg" in key
            else pair
            for key, pair in msgspec.structs.asdict(self).items()
            if pair
        }


class Vehicle(TomlTable, frozen=True, kw_only=True):
    version: Literal[1] = 1
    name: str = "vehicle"
    canard_gain: Finite = 0.0
    modal_damping: Fraction
    geometry: Geometry
    environment: Environment
    fuel: Fuel
    coefficients: Coefficients = Coefficients()
    actuators: Actuators
    envelope: Envelope
    networks: Networks = Networks()
    tables: dict[str, Grid | str] | None = None  # by coefficient; `load_vehicle` reads those that name a file

    def __post_init__(self) -> None:
        for name in (name for name in self.tables or () if name not in COEFFICIENTS):
            raise ValueError(f"tables.{name}: there is no such coefficient{suggestion(name, COEFFICIENTS)}")

    def grids(self) -> dict[str, Grid]:
        return {name: grid for name, grid in (self.tables or {}).items() if isinstance(grid, Grid)}

    def table_bounds(self) -> dict[str, tuple[float, float]]:
        """Return, for each input, the range that all the tables cover."""
        bounds: dict[str, tuple[float, float]] = {}
        for grid in self.grids().values():
            for name, axis in zip(grid.inputs, grid.axes, strict=True):
                low, high = bounds.get(name, (-math.inf, math.inf))
                bounds[name] = max(low, axis[0]), min(high, axis[-1])
        return bounds

    def bounds(self) -> dict[str, tuple[float, float]]:
        """Return the envelope, narrowed to the range that the tables cover."""
        bounds = self.envelope.bounds()
        for name, (low, high) in self.table_bounds().items():
            least, most = bounds.get(name, (low, high))
            bounds[name] = max(low, least), min(high, most)
        return bounds


def load_vehicle(path: Path = DEFAULT_VEHICLE) -> Vehicle:
    """Load a vehicle and its tables. `path` may also be the name of a packaged vehicle."""
    vehicle = convert(read_toml(PACKAGED.get(str(path), path)), Vehicle, path)
    grids: dict[str, Grid | str] = {}
    for name, table in (vehicle.tables or {}).items():
        try:
            grids[name] = (
                read_grid(path.parent / table, name, COEFFICIENTS) if isinstance(table, str) else table
            )
        except InputError as error:
            raise InputError(f"{path}: tables.{name}: {error}") from None
    vehicle = msgspec.structs.replace(vehicle, tables=grids or None)
    if (points := sum(grid.array().size for grid in vehicle.grids().values())) > MAX_POINTS:
        raise InputError(
            f"{path}: tables: they have {points:,} points, and the limit is {MAX_POINTS:,} in all"
        )
    return vehicle
