"""The equations of motion, trim and the linear model."""

import json

import msgspec
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime

from plant_server.vehicle.dynamics import Dynamics
from plant_server.vehicle.spec import Vehicle, load_vehicle
from plant_server.vehicle.trim import linearize, trim
from tests.conftest import ROOT
from tests.support.equations import rates, vehicle_table

VALUES = json.loads((ROOT / "tests/data/fahv-reference-values.json").read_text())
VEHICLE = load_vehicle()


@pytest.mark.parametrize("case", VALUES["derivative"])
def test_reference_derivatives(case):
    found = Dynamics(VEHICLE, case["fuel"]).derivative(case["state"], case["input"])
    assert_allclose(found, case["derivative"], rtol=1e-12)


@pytest.mark.parametrize("case", VALUES["trim"])
def test_reference_trims_and_their_unstable_poles(case):
    found = trim(VEHICLE, case["fuel"], case["state"][0], case["state"][2])
    assert_allclose(np.concatenate(found), case["state"] + case["input"], rtol=1e-9)
    poles = np.linalg.eigvals(linearize(VEHICLE, case["fuel"], found).A)
    assert poles.real.max() == pytest.approx(case["unstable_pole_rad_s"], abs=5e-5)


def test_trims_at_table_2():
    state = trim(VEHICLE, 0.5, 7820, 85000).state
    state[3] = np.degrees(state[3])
    assert state.round(4).tolist() == [7820, 0, 85000, 1.6444, 0, 0.5099, 0, -0.0493, 0, -0.0136, 0]


def test_the_linear_model_is_the_slope_of_the_equations():
    at = trim(VEHICLE, 0.5, 7820, 85000)
    point = np.concatenate(at)
    slopes = approx_fprime(point, lambda z: rates(z[:11], z[11:]), 1e-7 * np.maximum(1, point))
    assert_allclose(np.hstack(linearize(VEHICLE, 0.5, at)), slopes, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("fuel", [0, 0.1, 0.3, 0.42, 0.5, 0.7, 0.99, 1])
@pytest.mark.parametrize("variant", ["default", "no canard", "no modes", "one fuel level"])
def test_rates_match_the_equations(variant, fuel):
    table = vehicle_table()
    if variant == "no canard":
        del table["canard_gain"]
    elif variant == "no modes":
        table["coefficients"] = {
            key: terms for key, terms in table["coefficients"].items() if "mode" not in key
        }
    elif variant == "one fuel level":
        table["fuel"] = {key: column[2:3] for key, column in table["fuel"].items()}
    dynamics = Dynamics(msgspec.convert(table, Vehicle), fuel)
    spread = np.array([1500, 0.5, 25000, 0.5, *[1] * 7, 1, 0.3])  # the angles go beyond the series' range
    for point in [9000, 0, 100_000, *[0] * 10] + spread * np.random.default_rng(0).uniform(-1, 1, (20, 13)):
        x, u = point[:11], point[11:]
        assert_allclose(dynamics.derivative(x, u), rates(x, u, fuel, table), rtol=1e-11)
