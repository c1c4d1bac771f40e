"""Computes the design models of `lqr` and `backstepping` from the scenario's vehicle, at its start."""

from typing import Any

import numpy as np
from msgspec.structs import asdict

from fcs.errors import InputError
from fcs.laws.built_in import backstepping, lqr
from fcs.tables import Positive, TomlTable, convert
from plant_server.scenario.plan import Plan
from plant_server.vehicle.trim import linearize

V, GAMMA, H, ALPHA, Q = range(5)
PHI, ELEVATOR = range(2)


class Bryson(TomlTable, frozen=True):
    """Bryson's rule: each state and input is weighted by the inverse square of its largest allowed value."""

    state_limits: tuple[Positive, Positive, Positive, Positive, Positive, Positive, Positive] = (
        1, 1e-3, 5, 0.01, 0.05, 1, 10
    )  # fmt: skip
    input_limits: tuple[Positive, Positive] = (0.05, 0.05)


def designed(plan: Plan) -> dict[str, Any]:
    """Return the scenario's `[controller]` table, adding the model data that its law needs and it lacks."""
    table = dict(plan.scenario.controller)
    design = {backstepping.SPEC.name: _backstepping, lqr.SPEC.name: _lqr}.get(str(table.get("law")))
    return design(table, plan) if design else table


def _backstepping(table: dict[str, Any], plan: Plan) -> dict[str, Any]:
    a, b = linearize(plan.vehicle, plan.scenario.fuel, plan.trim)
    slopes = {
        "speed_by_gamma": a[V, GAMMA],
        "speed_by_alpha": a[V, ALPHA],
        "speed_by_phi": b[V, PHI],
        "speed_by_elevator": b[V, ELEVATOR],
        "gamma_by_alpha": a[GAMMA, ALPHA],
        "pitch_by_alpha": a[Q, ALPHA],
        "pitch_by_phi": b[Q, PHI],
        "pitch_by_elevator": b[Q, ELEVATOR],
    }
    return {name: float(slope) for name, slope in slopes.items()} | table


def _lqr(table: dict[str, Any], plan: Plan) -> dict[str, Any]:
    a, b = linearize(plan.vehicle, plan.scenario.fuel, plan.trim)
    weights = {key: table.pop(key) for key in asdict(Bryson()) if key in table}
    if weights and "gain" in table:
        raise InputError(f"{plan.source}: controller: give gain or {' and '.join(weights)}, not both")
    if "gain" not in table:
        from scipy.linalg import solve_continuous_are

        limits = convert(weights, Bryson, plan.source, "controller")
        rigid_a, rigid_b = np.zeros((7, 7)), np.zeros((7, 2))
        rigid_a[:5, :5], rigid_b[:5] = a[:5, :5], b[:5]
        rigid_a[5, V] = rigid_a[6, H] = 1  # the integrals of both errors
        q, r = (np.diag(np.array(values, float) ** -2) for values in asdict(limits).values())
        try:
            gain = np.linalg.solve(r, rigid_b.T @ solve_continuous_are(rigid_a, rigid_b, q, r))
        except (np.linalg.LinAlgError, ValueError) as error:
            raise InputError(f"{plan.source}: controller: no LQR gain exists: {error}") from None
        # Rounded, so that LAPACK's last bits, which depend on the CPU, do not reach the trajectory.
        table["gain"] = [[float(f"{value:.8g}") for value in row] for row in gain]
    return {"thrust_gain": float(b[V, PHI])} | table
