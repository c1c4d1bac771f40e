"""`dnn-kalman` learns the true vehicle, and meets its targets on seeds that it was not tuned on."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import hil
from fcs.laws.built_in.dnn_kalman import LEARNT
from fcs.laws.built_in.kalman.law import DnnKalman
from fcs.loop.pilot import Pilot
from fcs.signals import STATES
from hil.design import trials
from hil.flying import inprocess, joined
from hil.flying.prepare import Setup, prepare
from hil.paper import experiments, report
from hil.reports import truth
from hil.reports.learning import TITLES
from plant_server.flight.flight import Flight
from plant_server.record import rows
from tests.hil.test_tune import write_vehicle
from tests.support.terminal import hil_command
from tests.tools.test_compare_laws import tool

LAW = "dnn-kalman"
NOISE, GYRO = tool.NOISE, STATES[4]
EARLY_LOSS = tool.WEAKENED | {"start_s": 10}


def fly(*faults, duration_s=12, law=LAW, **changes):
    options = {key: changes.pop(key) for key in ("mode", "out") if key in changes}
    overrides = {"faults": list(faults)} | changes
    return hil.run(**{"mode": "inprocess"} | options, law=law, duration_s=duration_s, overrides=overrides)


def peaks(run):
    return np.array([run.summary["tracking"][key] for key in tool.PEAKS])


def sensor(kind, signal, **keys):
    return {"kind": f"sensor_{kind}", "signal": signal} | keys


@pytest.mark.parametrize(
    ("flight", "target"),
    [
        ("Nominal", (0.01, 0.13)),
        ("Noise", (0.10, 0.21)),
        ("Weakened elevator", (0.15, 0.4)),
        ("Turbulence", (0.015, 0.30)),
        ("Biased flight-path angle", (0.01, 0.3)),
    ],
)
def test_it_meets_its_targets(flight, target):
    outcomes = tool.fly_seeds(tool.KALMAN, flight, 0)
    assert all(one.passed for one in outcomes) and np.less(tool.mean(outcomes, *tool.PEAKS), target).all()
    assert flight != "Noise" or tool.mean(outcomes, tool.RATE)[0] < 1


@pytest.mark.parametrize(
    "faults", [[tool.LONG_DELAY, NOISE], tool.gyro(-0.002), [NOISE, *tool.gyro(0.005, -0.005, 0.005)]]
)
def test_dispersed_vehicles_pass_where_dnn_fails(faults, monkeypatch):
    monkeypatch.setitem(tool.fly_dispersed.__globals__, "DISPERSED_S", 15)
    ours, dnn = (tool.fly_dispersed({"law": law}, faults, 8, 0) for law in (LAW, "dnn"))
    assert all(one.passed and one.elevator_rate_rms_deg_s < 8 for one in ours)
    assert not all(one.passed for one in dnn)


@pytest.mark.parametrize("noise", [[], [NOISE]])
def test_it_finds_the_slopes_of_the_linear_model_and_a_loss_of_40_percent(noise):
    run, (a, b) = fly(tool.WEAKENED, *noise, commands=[], duration_s=52), hil.linearize()
    for tick, left in ((49_999, 1), (-1, 0.6)):
        assert run["law_pitch_by_elevator"][tick] == pytest.approx(left * b[4, 1], rel=0.1)
    assert run["law_pitch_by_alpha"][-1] == pytest.approx(a[4, 3], rel=0.1)
    assert run["law_pitch_by_elevator_sd"][49_999] < run["law_pitch_by_elevator_sd"][0] / 5


def test_it_finds_the_delay_the_biases_and_the_gyro():
    biases = [
        sensor("bias", "gamma_rad", bias=0.001),
        sensor("bias", "alpha_rad", bias=0.003, start_s=5),
        sensor("bias", "alpha_rad", bias=0.01),
    ]
    run = fly(tool.DELAY, *tool.BENDING_GYRO, *biases)
    expected = {"delay_s": 0.041, "gamma_bias_rad": 0.001, "alpha_bias_rad": 0.003, "gyro_lag_s": 0.003}
    expected |= {"gyro_by_eta1_rate": -0.002, "gyro_by_eta2_rate": 0.005}
    true = truth.curves(run.record.plan(), run.record.columns)
    assert {name: true[name].y[-1] for name in expected} == pytest.approx(expected)
    assert {name: run[f"law_{name}"][-1] for name in expected} == pytest.approx(expected, rel=0.15)


def test_the_true_slopes_follow_the_faults():
    run, (a, b) = fly(EARLY_LOSS, commands=[]), hil.linearize()
    true = truth.curves(run.record.plan(), run.record.columns)
    x, y = true["pitch_by_elevator"]
    assert y[x == 10][0] / y[x == 9.999][0] == pytest.approx(0.6, rel=0.01)
    assert (y[0], true["pitch_by_alpha"].y[0]) == pytest.approx((b[4, 1], a[4, 3]), rel=0.06)


def test_it_estimates_all_eleven_states_better_than_their_sensors():
    sigmas = dict(zip(STATES, [0.5, 1e-4, 1, 3e-4, 5e-4, *[0.002, 0.05] * 3], strict=True))
    run = fly(tool.TURBULENCE, *(sensor("noise", name, sigma=sigma) for name, sigma in sigmas.items()))
    assert ((run.estimates - run.states)[5000:].std(axis=0) < [*sigmas.values()]).all()


def test_it_predicts_better_than_the_last_rate():
    assert max(tool.prediction_ratios(tool.KALMAN, 0)) < 0.75


@pytest.mark.parametrize(
    "changes",
    [
        {"rate_hz": 100, "faults": [NOISE, *tool.gyro(-0.002)]},
        {"rate_hz": 5000, "faults": [NOISE, EARLY_LOSS]},
        {"faults": [NOISE, {"kind": "link_drop", "start_s": 5, "duration_s": 0.5}]},
        {"faults": [NOISE, *(sensor("dropout", name) for name in STATES[5:])]},
        *({"faults": [NOISE, sensor("dropout", name)]} for name in ("gamma_rad", "alpha_rad", GYRO)),
        {"faults": [sensor("stuck", GYRO, start_s=5)]},
        {"faults": [sensor("nonfinite", name, start_s=5, duration_s=0.3) for name in STATES]},
        {"faults": [sensor("bias", name, bias=100, start_s=5, duration_s=0.001) for name in STATES]},
        {"faults": [sensor("lag", "alpha_rad", time_constant_s=0.02), sensor("rate", GYRO, rate_hz=50)]},
        {"faults": [sensor("drift", "alpha_rad", per_s=1e-4)], "duration_s": 40},
        {"faults": [NOISE, *(sensor("lag", name, time_constant_s=0.002) for name in STATES[:5])]},
        {"faults": [sensor("lag", "gamma_rad", time_constant_s=0.07)]},
        {"faults": [NOISE, EARLY_LOSS | {"duration_s": 0.45}]},
        {"faults": [NOISE, EARLY_LOSS | {"loss": 0.1}, EARLY_LOSS | {"loss": 0.33, "start_s": 10.3}]},
        {"faults": [one | {"start_s": 5} for one in tool.gyro(-0.002, 0.005)]},
    ],
)
def test_it_flies_through(changes):
    run = fly(**changes)
    assert run.passed and (peaks(run) < 1).all()


@pytest.mark.parametrize(
    "changes",
    [
        *({"faults": [NOISE, EARLY_LOSS | {"start_s": start_s}]} for start_s in (0, 0.1)),
        {"commands": [{"at_s": 5, "altitude_ft": 85500}], "reference.frequency_rad_s": 0.3},
    ],
)
def test_it_survives_a_saturated_elevator(changes):
    assert fly(**changes).passed


def test_saved_weights_serve_over_a_slower_link():
    assert fly(NOISE, tool.LONG_DELAY, controller=fly().weights()).passed


def test_it_takes_over_in_mid_manoeuvre_with_80_ms_of_delay():
    plan, controller = prepare(None, {"faults": [tool.LONG_DELAY], "duration_s": 30}, LAW)
    flight, errors = Flight(plan), []
    flight.name_signals(())
    for end in (15_000, 30_000):
        session = plan.welcome(0, "inprocess", flight.tick, flight.actuators)
        pilot = Pilot(controller.build(session), session)
        while flight.tick < end and joined.fly(flight, pilot, flight.tick + 1000):
            while len(batch := rows.next_batch(flight.ring, flight.signals)):
                errors.extend(abs(batch["velocity_ft_s"] - batch["velocity_ref_ft_s"]))
    assert flight.tick == 30_000 and max(errors[15_000:]) < 0.1


@pytest.mark.parametrize("duration_s", [100, pytest.param(36_000, marks=pytest.mark.slow)])
def test_covariances_stay_symmetric_and_positive(duration_s):
    plan, controller = prepare(None, {"faults": [NOISE], "duration_s": duration_s}, LAW)
    law = controller.build(plan.welcome(0, "inprocess", 0, tuple(plan.trim.input)))
    assert isinstance(law, DnnKalman)
    built = type(controller)(controller.spec, controller.settings, controller.signals, lambda session: law)
    assert inprocess.fly_unrecorded(Setup(plan, built)).passed
    modes = law.trainer.mode1, law.trainer.mode2, law.trainer.mode3
    for each in (law.net.pitch, law.net.speed, *(mode.filter for mode in modes)):
        p = np.array(each.P)[: each.size, : each.size]
        assert (p == p.T).all() and np.linalg.eigvalsh(p / np.sqrt(np.outer(p.diagonal(), p.diagonal())))[
            0
        ] > 0


def test_every_mode_flies_one_trajectory_and_replays():
    flown = [fly(NOISE, duration_s=0.3, mode=mode, out=mode) for mode in ("inprocess", "lockstep")]
    assert flown[0].summary["trajectory_sha256"] == flown[1].summary["trajectory_sha256"]
    assert (flown[0]["law_delay_s"] == flown[1]["law_delay_s"]).all() and hil.replay("lockstep").matches


def test_frozen_weights_stay_as_given():
    run = fly(EARLY_LOSS, NOISE, **{"controller.learning": False})
    assert np.ptp(run["beta_elevator"]) == np.ptp(run["law_delay_s"]) == run["law_pitch_by_alpha"].max() == 0


def test_saved_weights_start_the_next_flight(capsys):
    first = fly(fuel=1, duration_s=30, out="a")
    assert hil_command(capsys, "weights", "a", "--out=next/flight.toml").returncode == 0
    second = hil.run("next/flight.toml", mode="inprocess")
    assert peaks(second)[1] < 0.8 * peaks(first)[1]
    assert second["law_pitch_by_elevator"][0] == pytest.approx(first["law_pitch_by_elevator"][8000], rel=0.03)


@pytest.mark.parametrize(
    ("law", "arguments", "cause"),
    [
        ("dnn", "", "only dnn-kalman records them"),
        (LAW, "--at=9", "9 s is not within"),
        (LAW, "--out=a/ticks.bin --force", "part of the run's record"),
    ],
)
def test_weights_are_refused(command, law, arguments, cause):
    fly(duration_s=1, law=law, out="a")
    done = command("hil", "weights", "a", "--out=next.toml", *shlex.split(arguments))
    assert done.returncode == 2 and cause in done.stderr and not Path("next.toml").exists()


def test_the_weights_of_a_failed_flight_need_a_time():
    run = fly({"kind": "actuator_hardover", "actuator": "elevator", "to": "max", "start_s": 5})
    with pytest.raises(hil.InputError, match="did not pass"):
        run.weights()
    assert run.weights(4.9)["pitch_by_elevator"] == pytest.approx(run["law_pitch_by_elevator"][4900], 1e-3)


def test_the_report_draws_each_against_its_true_value():
    page = fly(EARLY_LOSS).report("page.html").read_text()
    assert all(json.dumps(name) in page for name in (*map(TITLES.get, LEARNT), "true", "within 2 sd"))
    assert "What the network learnt" in page and "own signals" not in page


def test_margins_are_given_only_with_the_weights_frozen():
    assert "learns from the test signal" in hil.margins(law=LAW, rate_hz=200, period_s=20).reasons[0]
    frozen = fly(duration_s=30).weights() | {"learning": False}
    assert hil.margins(overrides={"controller": frozen}, amplitude=0.001).margins["phi"].phase_deg.value > 30


def test_it_is_tuned_for_a_vehicle_without_a_canard(monkeypatch):
    for name, value in {"VEHICLES": 3, "CHECKED": 3, "EVALUATIONS": 6}.items():
        monkeypatch.setattr(trials, name, value)
    write_vehicle(Path("plain.toml"), canard=False)
    changes = {"vehicle": "plain.toml", "duration_s": 30}
    tuned = hil.tune(law=LAW, overrides=changes, out="tuned.toml")
    assert tuned.passed and tuned.cases == {"flown": 3, "failed": 0}
    assert tuned.controller["gamma_by_elevator"] == pytest.approx(
        hil.linearize("tuned.toml").B[1, 1], rel=0.3
    )
    assert hil.run("tuned.toml", mode="inprocess", overrides={"faults": [NOISE], "fuel": 0}).passed


def test_it_holds_nine_of_the_papers_claims():
    findings = report.judge(experiments.run(10, 0, lambda done: None))[LAW]
    assert sum(finding.holds is True for finding in findings) >= 9
