"""`make test-identify`: learning from noisy flights, with no access to the true coefficients."""

import itertools
import json
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import hil
from hil.identification import assess, records
from plant_server.vehicle.spec import DEFAULT_VEHICLE, load_vehicle
from tests.conftest import ROOT, command_line
from tests.support.identification import airframe, fly

pytestmark = pytest.mark.slow

GRID = list(itertools.product((7500, 8500, 9500), (82_000, 88_500, 95_000)))
HELD_OUT = [(7501, 82_000), (7501, 95_000), (9499, 82_000), (9499, 95_000), (8000, 91_000), (9000, 85_000)]
DETERMINED = ("lift", "total moment", "net axial force")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("identify")


@pytest.fixture(scope="module")
def flights(folder):
    training = {place: fly(folder, "multisine", *place, 60) for place in GRID}
    return training, {place: fly(folder, "random_steps", *place, 15) for place in HELD_OUT}


@pytest.fixture(scope="module")
def learned(folder, flights):
    training, held_out = flights
    options = [
        "--vehicle",
        airframe(folder),
        "--out",
        folder / "learned.toml",
        "--truth",
        DEFAULT_VEHICLE,
        "--json",
    ]
    options += [f"--test={path}" for path in held_out.values()]
    started = time.monotonic()
    line = command_line("hil", "identify", *training.values(), *options)
    figures = json.loads(subprocess.run(line, check=True, stdout=subprocess.PIPE, cwd=ROOT).stdout)
    print(f"hil identify took {time.monotonic() - started:.0f} s; the target is under 120 s on two cores")
    return folder / "learned.toml", figures


def worst_errors(vehicle, flown, truth=DEFAULT_VEHICLE):
    points = assess.windows(records.load(list(flown), 0.5))[::10].reshape(-1, len(records.SIGNALS))
    compared = assess.against_truth(load_vehicle(vehicle), load_vehicle(truth), points)
    turned = np.sin(records.column(points, "alpha_rad"))
    normal = (
        lift + thrust * turned for lift, thrust in zip(compared["lift"], compared["thrust"], strict=True)
    )
    compared["net normal force"] = assess.Comparison(*normal)
    return {name: one.error() for name, one in compared.items()}


def test_coefficients_are_within_one_percent_of_their_range(learned):
    assert max(learned[1]["truth"]["errors"][name] for name in DETERMINED) < 0.01


@pytest.mark.parametrize(("speed", "altitude"), [(7820, 85_000), *HELD_OUT])
def test_the_unstable_pole_is_within_three_percent(learned, speed, altitude):
    start = {"start": {"velocity_ft_s": speed, "altitude_ft": altitude}}
    ours, true = (
        np.linalg.eigvals(hil.linearize(overrides=start | more).A).real.max()
        for more in ({"vehicle": learned[0]}, {})
    )
    assert ours == pytest.approx(true, rel=0.03)


def test_predictions_are_five_times_better_than_a_linear_model(learned):
    ratios = {state: errors["linear"] / errors["learned"] for state, errors in learned[1]["held_out"].items()}
    assert len(ratios) == 5
    assert min(ratios.values()) >= 5


def test_a_controller_tuned_on_the_learned_vehicle_flies_the_true_one(learned, command):
    tuned = command("hil", "tune", "--set", f"vehicle={learned[0]}", "--out", "tuned.toml")
    assert tuned.returncode == 0, tuned.stdout + tuned.stderr
    flown = hil.run(
        "tuned.toml", mode="inprocess", overrides={"vehicle": DEFAULT_VEHICLE, "record.every": 1000}
    )
    print(flown.summary["tracking"])
    assert flown.passed


def test_the_plant_server_and_campaigns_take_it(learned):
    vehicle = {"vehicle": learned[0]}
    joined, linked = (
        hil.run(mode=mode, duration_s=5, overrides=vehicle) for mode in ("inprocess", "lockstep")
    )
    assert linked.passed
    assert linked.summary["trajectory_sha256"] == joined.summary["trajectory_sha256"]
    campaign = hil.run_campaign(
        runs=10, duration_s=30, out="mc", overrides=vehicle | {"dispersion.fuel": [0.5]}
    )
    assert len(set(campaign["trajectory_sha256"])) == 10
    assert campaign.summary["passed"] >= 8  # a dispersed vehicle may need what the records did not cover


def test_extending_gains_the_new_region_and_keeps_the_first(folder, flights):
    training, held_out = flights
    dense_air, thin_air = [(9500, 82_000), (9500, 88_500), (8500, 82_000)], [(7500, 95_000), (8500, 95_000)]
    first = hil.identify([training[place] for place in dense_air], out="first.toml", vehicle=airframe(folder))
    wider = hil.identify([training[place] for place in thin_air], out="wider.toml", extend=first.vehicle)
    old, new = [held_out[9499, 82_000], held_out[9000, 85_000]], [held_out[7501, 95_000]]
    # Lift keeps the error of the convention on idle thrust, which no record can lower, so it cannot halve.
    halved = ("net normal force", *DETERMINED[1:])
    errors = {
        (region, model.vehicle.stem): max(worst_errors(model.vehicle, flown)[name] for name in forces)
        for region, flown, forces in (("old", old, DETERMINED), ("new", new, halved))
        for model in (first, wider)
    }
    print(errors)
    assert errors["old", "wider"] <= 1.05 * errors["old", "first"]
    assert errors["new", "wider"] < 0.5 * errors["new", "first"]
    assert load_vehicle(wider.vehicle).envelope.velocity_ft_s == pytest.approx((7500, 9500), abs=10)


def test_a_table_of_drag_separates_thrust_from_drag(folder, flights):
    training, held_out = flights
    points = records.load(list(training.values()), 0.5)
    table = np.random.default_rng(0).uniform(
        *np.percentile(np.vstack([one.points for one in points]), [0, 100], 0), (400, 14)
    )
    names = ["alpha_rad", "elevator_rad", "eta1", "eta2", "eta3"]
    columns = [table[:, records.SIGNALS.index(name)] for name in names]
    drag = assess.coefficients(load_vehicle(), table)["drag"]
    np.savetxt(
        "drag.csv",
        np.column_stack([*columns, drag]),
        delimiter=",",
        header=",".join([*names, "drag"]),
        comments="",
    )
    flown = [training[place] for place in GRID[::2]]
    model = hil.identify(flown, out="split.toml", vehicle=airframe(folder), tables={"drag": "drag.csv"})
    errors = worst_errors(model.vehicle, held_out.values())
    print(errors)
    assert load_vehicle(Path("split.toml")).networks.drag.frozen
    assert max(errors[name] for name in ("thrust", "drag", "moment")) < 0.01


def test_a_pitch_break_that_no_polynomial_follows_is_learned(tmp_path):
    # The moment steps up by 0.02 around 1.8 degrees of alpha.
    Path("broken.toml").write_text(
        DEFAULT_VEHICLE.read_text()
        + "[networks.moment]\ncentre = [0.032, 0, 0, 0, 0, 0]\nscale = [0.003, 1, 1, 1, 1, 1]\n"
        + "weights = [[1, 0, 0, 0, 0, 0]]\nbias = [0]\noutput = [0.02]\noffset = 0\n"
    )
    training = [
        fly(tmp_path, "multisine", 7820, altitude, 40, vehicle="broken.toml") for altitude in (83_000, 88_000)
    ]
    held_out = fly(tmp_path, "random_steps", 7820, 86_000, 15, vehicle="broken.toml")
    model = hil.identify(training, out="learned.toml", vehicle=airframe(tmp_path))
    errors = worst_errors(model.vehicle, [held_out], Path("broken.toml"))
    print(model.figures["fit_rms"], errors)
    assert model.figures["fit_rms"] < 1.2
    assert errors["total moment"] < 0.01
