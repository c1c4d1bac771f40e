"""Vehicles with tables."""

from pathlib import Path

import numpy as np
import tomli_w

from fcs.tables import read_toml
from plant_server.vehicle.dynamics import Dynamics
from plant_server.vehicle.spec import COEFFICIENTS, DEFAULT_VEHICLE, load_vehicle

AXES = {
    "alpha_rad": np.radians(np.linspace(-6, 6, 25)),
    "elevator_rad": np.radians(np.linspace(-20, 20, 41)),
    "mach": np.linspace(6, 11, 6),
}


def write_table(path, coefficient, axes, values, order=lambda rows: rows):
    rows = np.column_stack([grid.ravel() for grid in (*np.meshgrid(*axes.values(), indexing="ij"), values)])
    np.savetxt(path, order(rows), delimiter=",", header=",".join([*axes, coefficient]), comments="")


def with_tables(**tables):
    Path("vehicle.toml").write_text(tomli_w.dumps(read_toml(DEFAULT_VEHICLE) | {"tables": tables}))
    return Path("vehicle.toml")


def tabulated(folder):
    """The reference vehicle with four 3-D tables in place of its terms in alpha and the controls."""
    Path(folder).mkdir()
    document, (alpha, elevator, _) = read_toml(DEFAULT_VEHICLE), np.meshgrid(*AXES.values(), indexing="ij")
    points = np.zeros((alpha.size, 14))
    points[:, 3], points[:, 12] = alpha.ravel(), elevator.ravel()
    values = Dynamics(load_vehicle(), 0.5).coefficients_at(points)
    for name in ("thrust", "lift", "drag", "moment"):
        write_table(Path(folder, f"{name}.csv"), name, AXES, values[:, COEFFICIENTS.index(name)])
        document["coefficients"][name] = {"eta": document["coefficients"][name]["eta"]}
        document.setdefault("tables", {})[name] = f"{name}.csv"
    Path(folder, "vehicle.toml").write_text(tomli_w.dumps(document))
    return Path(folder, "vehicle.toml")
