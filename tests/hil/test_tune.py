"""hil tune: its linear model, its margins and its results."""

import math
import subprocess
import sys
import tomllib
from pathlib import Path

import control
import numpy as np
import pytest
import tomli_w
from msgspec.structs import replace
from typer.testing import CliRunner

import hil
from fcs.laws.built_in.dnn import DnnSettings
from fcs.signals import INPUTS, STATES
from fcs.tables import to_plain
from hil.cli import app
from hil.design import cases, loop, margins, probes, search
from hil.flying.prepare import prepare
from plant_server.vehicle.spec import DEFAULT_VEHICLE

slow = pytest.mark.slow
# Unlike the defaults in every setting that the linear model reads.
OTHER = DnnSettings(
    a=-0.05,
    thrust_gain=60,
    pitch_gain=-8,
    lift_slope=0.25,
    drag_slope=-70,
    lag_s=0.0,
    k_velocity=1.5,
    k_altitude=0.4,
    k_gamma=0.5,
    k_alpha=1.6,
    k_pitch_rate=12,
    bandwidth_rad_s=(3.0, 20.0, 20.0, 20.0, 8.0, *[30.0] * 6),
    damping=0.9,
    weight_learning=0.8,
)


@pytest.fixture(params=["brief", pytest.param("full", marks=slow)])
def _effort(request, monkeypatch):
    """The default suite searches less than a user's tuning does."""
    if request.param == "brief":
        for name, value in {"STARTS": 1, "ROUNDS": 1, "ITERATIONS": 15}.items():
            monkeypatch.setattr(search, name, value)


def write_vehicle(path, mass=1.0, inertia=1.0, canard=True, **envelope):
    vehicle = tomllib.loads(DEFAULT_VEHICLE.read_text())
    for key, factor in (("mass_slug", mass), ("inertia_slug_ft2", inertia)):
        vehicle["fuel"][key] = [factor * value for value in vehicle["fuel"][key]]
    if not canard:
        for table in vehicle["coefficients"].values():
            table.pop("canard", None)
    vehicle["envelope"] |= envelope
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(tomli_w.dumps(vehicle))
    return path


def nominal_loop(settings, changes):
    setup = prepare(None, {"controller": to_plain(settings), **changes})
    case = cases.DesignPoint(hil.linearize(overrides=changes), setup.plan.scenario.start.velocity_ft_s)
    return setup, loop.plant(setup.plan, case), loop.law(settings, setup.plan.scenario.rate_hz)


@pytest.mark.parametrize(
    ("settings", "rate_hz", "delay_ticks"),
    [(DnnSettings(), 1000, 1), (DnnSettings(), 1000, 25), (OTHER, 100, 2)],
    ids=["default", "delayed", "other"],
)
def test_the_linear_loop_is_the_compiled_law_in_small_signal_flight(settings, rate_hz, delay_ticks):
    changes = {"rate_hz": rate_hz, "delay_ticks": delay_ticks, "duration_s": 6}
    changes["commands"] = [{"at_s": 1, "velocity_ft_s": 7820.02, "altitude_ft": 85000.05}]
    changes["reference"] = {"frequency_rad_s": 1, "damping": 0.5}
    bias = np.array([0.01, 2e-7, 0.01, 1e-5])
    changes["faults"] = [
        {"kind": "sensor_bias", "signal": STATES[row], "bias": size, "start_s": 1}
        for row, size in zip(loop.MEASURED, bias.tolist(), strict=True)
    ]
    setup, plant, law = nominal_loop(settings, changes)
    run = hil.run(mode="inprocess", overrides={**changes, "controller": to_plain(settings)})
    flown = run.states[rate_hz:] - setup.plan.trim.state

    times = np.arange(len(flown)) / rate_hz
    filtered = [control.step_response(control.tf([1] + [0] * n, [1, 1, 1]), times).outputs for n in range(3)]
    bias[2] /= 7820
    step, push = loop.closed(plant, law), np.vstack([plant.B[:, loop.COMMANDS] @ law.D, law.B])
    state, predicted = np.zeros(len(step)), []
    for reference in np.transpose(filtered):
        predicted.append(state[: len(STATES)])
        state = step @ state + push @ [*bias, *0.02 * reference, *0.05 / 7820 * reference]
    assert (abs(flown - predicted).max(axis=0) < 2e-3 * abs(flown).max(axis=0)).all()


def test_a_disturbance_of_the_model_is_a_change_in_that_force():
    _, plant, _ = nominal_loop(OTHER, {})
    expected = np.zeros((5, 3))
    expected[[0, 1, 3, 4], [0, 1, 1, 2]] = 1, 1 / 7820, -1 / 7820, 1
    per_s = 1000 * plant.B[:5, loop.DISTURBANCES]
    assert per_s[expected != 0] == pytest.approx(expected[expected != 0], rel=1e-3)


@pytest.mark.parametrize("index", [0, 1], ids=INPUTS)
@pytest.mark.parametrize("settings", [DnnSettings(), OTHER], ids=["default", "other"])
def test_the_margins_are_those_of_python_control(settings, index):
    _, plant, law = nominal_loop(settings, {"rate_hz": 200})
    ours = margins.margins(plant, law, 200)[index]

    both = control.ss(*law, 0.005)[:, loop.SENSED] * control.ss(*plant, 0.005)[loop.SENSED, loop.COMMANDS]
    broken = -control.feedback(both, np.diag([index, 1 - index]), sign=1)[index, index]
    response = control.frd(broken, np.geomspace(0.02, 600, 3000))
    gains, phases, _, _, crossovers, _ = control.stability_margins(response, returnall=True)
    gains = gains[(gains > 0.01) & (gains < 100)]
    theirs = (
        max(gains[gains < 1], default=0),
        min(gains[gains > 1]),
        min(abs(phases)),
        min(np.radians(phases % 360) / crossovers),
    )
    assert [margin.value for margin in ours] == pytest.approx(theirs, rel=2e-3)


@pytest.mark.parametrize("kind", probes.KINDS)
def test_flight_confirms_a_true_margin_and_no_other(kind):
    setup, plant, law = nominal_loop(OTHER, {"rate_hz": 250})
    true = margins.margins(plant, law, 250)[1]
    margin = getattr(true, kind)
    for factor in (0.75, 1, 1.3):
        claimed = true._replace(**{kind: margin._replace(value=factor * margin.value)})
        assert probes.probe(setup, 1, claimed, kind).confirmed == (factor == 1)


@pytest.mark.parametrize(
    "vehicle",
    [
        {"mass": 3, "inertia": 3},
        {"canard": False},
        pytest.param({"mass": 0.3, "inertia": 0.3}, marks=slow),
        pytest.param({"mass": 0.3}, marks=slow),
        pytest.param({"inertia": 0.3}, marks=slow),
        pytest.param({"inertia": 3}, marks=slow),
        pytest.param({"mass": 1.5, "inertia": 1.5, "canard": False}, marks=slow),
    ],
    ids=str,
)
@pytest.mark.usefixtures("_effort")
def test_another_vehicle_flies_once_tuned(vehicle):
    tuned = hil.tune(overrides={"vehicle": write_vehicle("v.toml", **vehicle), "rate_hz": 250}, out="t.toml")
    assert tuned.passed, tuned.reasons
    assert tuned.cases["unstable"] == 0
    assert len(tuned.probes) >= 5
    assert all(probe.confirmed for probe in tuned.probes)
    noisy = {"faults": [{"kind": "standard_noise"}], "record.every": 1000}
    assert hil.run("t.toml", mode="inprocess", overrides=noisy).passed


@pytest.mark.usefixtures("_effort")
def test_the_command_tunes_a_light_vehicle_into_a_file_that_flies_from_anywhere(monkeypatch):
    write_vehicle("mine/light.toml", mass=0.3, inertia=0.3)
    Path("mine/s.toml").write_text('vehicle = "light.toml"\n[controller]\nprojection = 3')
    done = CliRunner().invoke(app, "tune mine/s.toml --out far/away/t.toml --set rate_hz=250")
    assert done.exit_code == 0, done.output
    assert "elevator_rad: phase" in done.stdout

    monkeypatch.chdir("far")
    written = tomllib.loads(Path("away/t.toml").read_text())
    assert (written["vehicle"], written["rate_hz"]) == ("../../mine/light.toml", 250)
    assert written["controller"]["projection"] == 3
    run = hil.run("away/t.toml", mode="inprocess")
    assert run.passed
    assert f"{run.summary['tracking']['altitude_peak_ft']:.3g} ft" in done.stdout


@slow
def test_a_failed_flight_gives_status_1_and_the_reason(command):
    done = command("hil", "tune", "--out", "t.toml", "--set", "limits.altitude_peak_ft=1e-6")
    assert done.returncode == 1
    assert "FAIL: the peak altitude error" in done.stdout


@slow
def test_an_unstable_result_fails_even_if_the_flight_is_too_short_to_show_it():
    tuned = hil.tune(overrides={"delay_ticks": 900, "duration_s": 0.1})
    assert tuned.summary["verdict"] == "pass"
    assert "stable" in tuned.reasons[0]


@slow
def test_the_seed_decides_the_result():
    first, again, other = (
        hil.tune(overrides={"seed": seed, "rate_hz": 250}).controller for seed in (1, 1, 2)
    )
    assert first == again != other


def test_the_linear_model_is_dispersed_where_vehicles_cannot_be_trimmed():
    alpha_deg = math.degrees(hil.trim().state[3])
    narrow = write_vehicle("v.toml", alpha_deg=[alpha_deg - 1e-3, alpha_deg + 1e-3])
    found = cases.gather(prepare(None, {"vehicle": narrow}).plan)
    assert (len(found.all), found.skipped, found.stand_ins) == (61, 61, 60)
    thrust = np.array([case.linear.B[0, 0] for case in found.all]) / hil.linearize().B[0, 0]
    assert 0.8 <= thrust.min() < 0.85 < 1.15 < thrust.max() <= 1.2


@slow
def test_a_vehicle_with_a_narrow_envelope_flies_once_tuned():
    alpha_deg = math.degrees(hil.trim().state[3])
    narrow = write_vehicle("v.toml", alpha_deg=[alpha_deg - 0.1, alpha_deg + 0.1])
    tuned = hil.tune(overrides={"vehicle": narrow, "commands": [{"velocity_ft_s": 7830}], "duration_s": 60})
    assert tuned.cases["stand_ins"]
    assert tuned.passed, tuned.reasons


def test_the_points_are_the_start_and_the_extreme_commands():
    commands = [
        {"at_s": 0, "velocity_ft_s": 8000},
        {"at_s": 1, "velocity_ft_s": 9000},
        {"at_s": 2, "altitude_ft": 90000},
        {"at_s": 400, "altitude_ft": 99000},
    ]
    scenario = prepare(None, {"commands": commands, "full_duration_s": 500}).plan.scenario
    assert cases.operating_points(scenario) == [(7820, 85000), (9000, 85000), (9000, 90000)]
    assert cases.operating_points(replace(scenario, commands=())) == [(7820, 85000)]


@pytest.mark.parametrize(
    ("out", "force", "changes", "message"),
    [
        ("kept.toml", False, {}, "kept.toml: already exists"),
        ("v.toml", True, {"vehicle": "v.toml"}, "v.toml: this is the vehicle's file"),
        (".", True, {}, "not a regular file"),
        ("kept.toml", True, {"controller.law": "lqr"}, "controller.law: only dnn"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_overwritten(out, force, changes, message):
    Path("kept.toml").write_text("fuel = 1")
    write_vehicle("v.toml")
    before = {path: path.read_text() for path in Path().iterdir()}
    with pytest.raises(hil.InputError, match=message):
        hil.tune(overrides=changes, out=out, force=force)
    assert before == {path: path.read_text() for path in Path().iterdir()}


def test_the_command_keeps_an_existing_file(command):
    Path("kept.toml").write_text("fuel = 1")
    done = command("hil", "tune", "--out", "kept.toml")
    assert (done.returncode, Path("kept.toml").read_text()) == (2, "fuel = 1")
    assert "--force" in done.stderr


def test_the_state_space_is_the_linear_model_with_names():
    a, b = hil.linearize(overrides={"fuel": 1})
    system = hil.state_space(overrides={"fuel": 1})
    assert (system.state_labels, system.input_labels) == (list(STATES), list(INPUTS))
    expected = np.linalg.solve(2j * np.eye(11) - a, b)[4, 1]
    assert system["pitch_rate_rad_s", "elevator_rad"](2j) == pytest.approx(expected)


def test_python_control_and_scipy_are_imported_only_when_needed():
    script = "import sys, hil; hil.linearize(); sys.exit(bool({'control', 'scipy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
