"""Trains one network from a table of its coefficient, such as wind-tunnel data."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.optimize import least_squares

from fcs.errors import InputError
from hil.identification import network
from hil.identification.network import Trainable
from plant_server.vehicle.networks import INPUTS, Network
from plant_server.vehicle.spec import COEFFICIENTS
from plant_server.vehicle.tables import read_points
from plant_server.vehicle.trim import Array

MAX_ROWS = 100_000
# As shares of the table's range:
TRUST = 3e-4  # below this error, a smooth surface matters more than the fit
SHARPEN_ABOVE = 0.01


class Fit(NamedTuple):
    network: Network  # frozen
    error: float  # the worst, as a share of the table's range
    caveats: list[str]


def fit(coefficient: str, path: Path, flown: Array, random: np.random.Generator) -> Fit:
    """Fit a frozen network to the table in `path`. `flown` holds its inputs in the flight records."""
    columns = read_points(path, coefficient, INPUTS, COEFFICIENTS)
    seen = [index for index, name in enumerate(INPUTS) if name in columns]
    if "alpha_rad" not in columns:
        raise InputError(f"{path}: needs a column alpha_rad or alpha_deg")
    wanted = columns[coefficient]
    if not 2 * len(seen) + 2 <= len(wanted) <= MAX_ROWS:
        raise InputError(
            f"{path}: has {len(wanted)} rows, and {2 * len(seen) + 2} to {MAX_ROWS:,} are needed"
        )
    inputs = np.column_stack([columns.get(name, np.zeros(len(wanted))) for name in INPUTS])
    fitted, error = _fitted(network.fresh(inputs, seen, random), inputs, wanted)
    if error > SHARPEN_ABOVE and len(wanted) > 2 * len(fitted.network.bias):
        fitted, error = _fitted(network.sharpened(fitted, inputs, random), inputs, wanted)
    return Fit(replace(fitted.network, frozen=True), error, _caveats(coefficient, columns, flown))


def _caveats(coefficient: str, columns: dict[str, Array], flown: Array) -> list[str]:
    caveats = []
    if absent := [INPUTS[index] for index in network.seen_by(coefficient) if INPUTS[index] not in columns]:
        caveats.append(f"The {coefficient} table has no column for {', '.join(absent)}: taken as no effect.")
    for name, values in zip(INPUTS, flown.T, strict=True):
        if name in columns and (values.min() < columns[name].min() or values.max() > columns[name].max()):
            caveats.append(
                f"The records reach beyond the {coefficient} table in {name}, so it is extrapolated."
            )
    return caveats


def _fitted(start: Trainable, inputs: Array, wanted: Array) -> tuple[Trainable, float]:
    first, spread, size = start.parameters(), start.spread(), np.ptp(wanted) or 1.0
    found = least_squares(
        lambda theta: np.append(
            (start.at(theta).values(inputs) - wanted) / size, TRUST * (theta - first) / spread
        ),
        first,
        lambda theta: np.vstack([start.at(theta).slopes(inputs) / size, np.diag(TRUST / spread)]),
        x_scale=spread,
        max_nfev=100,
    )
    return start.at(found.x), float(np.abs(found.fun[: len(wanted)]).max())
