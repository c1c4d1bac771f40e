"""A flight in progress, against the same changes written into a scenario."""

import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import hil
from tests.support.flights import MANY_FAULTS
from tests.support.live import TEMPLATE, changes, console_address, post, trajectory
from tests.support.peers import LENIENT, read_until, settings

BIAS = {"kind": "sensor_bias", "signal": "alpha_rad", "bias": 0.002}
DATAGRAMS = {"link.frames": "datagram"}
ANY_TIME = [{key: value for key, value in fault.items() if key != "start_s"} for fault in MANY_FAULTS] + [
    {"kind": "sensor_lag", "signal": "pitch_rate_rad_s", "time_constant_s": 0.004},
    {"kind": "sensor_rate", "signal": "altitude_ft", "rate_hz": 70},
    {"kind": "sensor_noise", "signal": "altitude_ft", "sigma": 0.1},
    {"kind": "link_delay", "direction": "both", "delay_s": 0.002},
]
SURVIVABLE = [
    one for one in ANY_TIME if one["kind"] not in ("link_drop", "sensor_nonfinite", "actuator_stuck")
]


def scheduled(duration_s=1, **keys):
    return hil.run(mode="inprocess", duration_s=duration_s, overrides=keys)


def change_at_random(flight, chance, faults=ANY_TIME):
    action, ongoing = chance.randrange(4), list(flight.status["faults"])
    if action == 0:
        flight.command(altitude_ft=85000 + chance.uniform(-500, 500))
    elif action == 1:
        flight.tune(k_altitude=chance.uniform(0.4, 0.8), k_velocity=chance.uniform(3, 6))
    elif ongoing and (action == 2 or len(ongoing) > 4):
        flight.end(chance.choice(ongoing))
    else:
        flight.inject(**chance.choice(faults) | {"duration_s": 100})


@pytest.mark.parametrize(
    ("mode", "link"), [("inprocess", {}), ("lockstep", {}), ("lockstep", DATAGRAMS), ("realtime", {})]
)
def test_changes_made_while_paused_are_the_same_changes_scheduled(mode, link):
    slack = {"delay_ticks": 5, "rate_hz": 100} if mode == "realtime" else {}
    tick = 1 if slack else 10
    with hil.start(mode=mode, duration_s=0.6, overrides=LENIENT | link | slack, paused=True) as flight:
        assert flight.signals == {} and flight.step(10 * tick) == 10 * tick
        assert flight.command(altitude_ft=84500) == 10 * tick
        fault = flight.inject(**BIAS)
        flight.inject(kind="turbulence", sigma_ft_s=3, duration_s=0.3)
        flight.step(10 * tick)
        assert flight.end(fault) == flight.tune(k_altitude=0.4) == flight.tick == 20 * tick
        latest = flight.signals
        flight.resume()
        run = flight.wait()
    faults = [BIAS | {"start_s": 0.1, "duration_s": 0.1}]
    faults.append({"kind": "turbulence", "sigma_ft_s": 3, "start_s": 0.1, "duration_s": 0.3})
    entries = {"commands[1]": {"at_s": 0.1, "altitude_ft": 84500}, "faults": faults} | slack
    retunes = [{"at_s": 0.2, "settings": {"k_altitude": 0.4}}]
    if not run.summary["timing"]["missed_deadlines"]:
        assert trajectory(run) == trajectory(scheduled(0.6, **entries, retunes=retunes))
    assert trajectory(run) != trajectory(scheduled(0.6, **entries))
    made = [("command", 10), ("inject", 10), ("inject", 10), ("end", 20), ("tune", 20)]
    assert [(one["action"], one["tick"] // tick) for one in changes(run)] == made
    for name in ("time_s", "measured_alpha_rad", "elevator_rate_deg_s", "phi_answer"):
        assert latest[name] == run[name][20 * tick - 1]
    run.write_scenario("found.toml")
    assert trajectory(hil.run("found.toml", mode="inprocess")) == trajectory(
        scheduled(0.6, **entries, retunes=retunes)
    )


@pytest.mark.parametrize("seed", range(8))
def test_any_changes_fly_the_same_from_the_scenario_that_is_written(seed):
    chance, given = random.Random(seed), {"faults": MANY_FAULTS[:: seed + 1], "seed": seed}
    with hil.start(mode="inprocess", duration_s=2, overrides=given, paused=True, out="run") as flight:
        for _ in range(40):
            flight.step(chance.choice([0, 2, 3, 40]))
            change_at_random(flight, chance)
        flight.resume()
        run = flight.wait()
    assert trajectory(hil.run("run/scenario.toml", mode="inprocess")) == trajectory(run)
    assert run.summary["changes"] == 40 and hil.replay("run").matches


@pytest.mark.parametrize(("mode", "link"), [("realtime", {}), ("realtime", DATAGRAMS), ("lockstep", {})])
def test_a_running_flight_with_50_random_changes_replays_exactly(mode, link):
    chance, wide = random.Random(1), {"record.every": 7, "realtime.wait": "economy"}
    with hil.start(mode=mode, overrides=LENIENT | link | wide, out="run") as flight:
        for _ in range(50):
            time.sleep(0.003)
            change_at_random(flight, chance, SURVIVABLE)
        flight.step(50)
    replay, run = hil.replay("run"), flight.wait()
    assert replay.matches and replay.exact and replay.law_rerun and replay.ticks > changes(run)[-1]["tick"]
    assert len(changes(run)) == 50 and run.summary["reasons"][0].startswith("interrupted at")
    assert run.report().read_text().count("<td>tune</td>") == sum(
        one["action"] == "tune" for one in changes(run)
    )


@pytest.mark.parametrize("link", [{}, DATAGRAMS])
def test_a_pause_outlasts_every_timeout_and_keeps_the_session(start, link):
    link = link | {"link.hold_s": 0.3, "link.answer_timeout_s": 0.6, "link.endpoint": "ipc://link"}
    program = start(
        "hil", "run", "--external", "--console", "--paused", "--duration=0.3", "--rate=20", *settings(link)
    )
    address = console_address(program)
    controller = start("fcs", "--connect=ipc://link", "--timeout=0.7")
    post(address, action="step", ticks=3)
    time.sleep(1.2)
    post(address, action="resume")
    assert controller.wait() == 0
    program.wait()
    (folder,) = Path("runs").iterdir()
    summary = hil.open_run(folder).summary
    assert (summary["sessions"], summary["timing"]["freezes"], summary["timing"]["stalls"]) == (1, 0, 0)


def test_a_restarted_controller_is_given_the_retunes_so_far(start):
    link = settings(LENIENT | {"link.endpoint": "ipc://link"})
    program = start(
        "hil",
        "run",
        "--external",
        "--console",
        "--paused",
        "--mode=lockstep",
        "--duration=1",
        "--out=run",
        *link,
    )
    address = console_address(program)
    first = start("fcs", "--connect=ipc://link")
    post(address, action="step", ticks=100)
    post(address, action="tune", values={"k_altitude": 0.3})
    post(address, action="step", ticks=100)
    first.send_signal(signal.SIGKILL)
    read_until(program.stderr, "time is frozen")
    assert "no controller" in post(address, action="tune", values={"k_alpha": 1})["refusal"]
    post(address, action="command", values={"altitude_ft": 85100})
    start("fcs", "--connect=ipc://link")
    post(address, action="resume")
    program.wait()
    replay = hil.replay("run")
    assert replay.matches and replay.ticks == 1000 and hil.open_run("run").summary["sessions"] == 2


@pytest.mark.parametrize("mode", ["inprocess", "lockstep"])
def test_a_bad_change_is_refused_by_name_and_the_flight_goes_on(mode):
    with hil.start(mode=mode, duration_s=1, paused=True, overrides=LENIENT) as flight:
        gust = flight.inject(kind="gust", duration_s=0.5, updraught_ft_s=0)
        flight.step(100)
        for change, arguments, cause in [
            (flight.command, {"altitude": 1}, "command: altitude: unknown key; did you mean altitude_ft"),
            (flight.command, {"velocity_ft_s": float("nan")}, "command: velocity_ft_s"),
            (flight.command, {}, "give velocity_ft_s or altitude_ft"),
            (flight.command, {"altitude_ft": 1, "at_s": 3}, "at_s: a change acts at once"),
            (flight.inject, {"kind": "sensor_bias", "signal": "alpha", "bias": 1}, "did you mean alpha_rad"),
            (flight.inject, {"kind": "sensor_biass"}, "did you mean sensor_bias"),
            (
                flight.inject,
                {"kind": "sensor_rate", "signal": "eta1", "rate_hz": 2000},
                "rate_hz: .* cannot act",
            ),
            (flight.tune, {"k_altitude": -1}, "k_altitude: Expected `float` >= 0"),
            (flight.tune, {"k_altitude": None}, "None"),
            (flight.tune, {"k_altitud": 1}, "did you mean k_altitude"),
            (
                flight.tune,
                {"k_alpha": 1, "thrust_gain": 40},
                "thrust_gain: it is not a setting that can change",
            ),
            (flight.tune, {"law": "lqr"}, "law: it is not a setting"),
            (flight.tune, {"damping": [0.1] * 1000}, "the limit is 1,900"),
            (flight.end, {"fault": 7}, "no fault 7"),
            (flight.end, {"fault": gust}, "only end by itself"),
            (flight.step, {"ticks": -1}, "step: ticks"),
            (flight.send, {"phi": 0, "elevator_rad": 0}, "a law is flying"),
        ]:
            with pytest.raises(hil.InputError, match=cause):
                change(**arguments)
        assert flight.step(10**9) == 1000
        run = flight.wait()
        with pytest.raises(hil.InputError, match="has ended"):
            flight.command(altitude_ft=85000)
    assert run.passed and trajectory(run) == trajectory(scheduled())
    assert flight.signals["tick"] == 999 and len(changes(run)) == 1


def test_single_steps_do_not_pass_for_real_time():
    with hil.start(duration_s=0.02, paused=True, overrides={"link.hold_s": 10}) as flight:
        while flight.step() < 20:
            pass
    assert flight.wait().summary["reasons"] == [
        "every tick was next to a pause, so none was held to its deadline"
    ]


def test_a_fault_that_has_not_yet_acted_can_be_ended():
    with hil.start(mode="inprocess", duration_s=1, paused=True) as flight:
        stuck = flight.inject(kind="sensor_stuck", signal="altitude_ft")
        flight.step()
        flight.end(stuck)
        flight.step(999)
    assert trajectory(flight.wait()) == trajectory(scheduled())


def test_a_command_on_the_first_tick_replaces_the_scenarios():
    with hil.start(mode="inprocess", duration_s=1, paused=True) as flight:
        flight.command(altitude_ft=np.float32(84000))
        flight.step(1000)
    expected = scheduled(commands=[{"velocity_ft_s": 8820, "altitude_ft": 84000}])
    assert trajectory(flight.wait()) == trajectory(expected)


def test_an_oscillation_that_an_injected_fault_forces_is_judged_as_when_scheduled():
    coarse = {"kind": "sensor_rate", "signal": "altitude_ft", "rate_hz": 2}
    with hil.start(mode="inprocess", duration_s=60, paused=True) as flight:
        flight.step(5000)
        flight.inject(**coarse)
        flight.resume()
        reasons = flight.wait().summary["reasons"]
    assert reasons == scheduled(60, faults=[coarse | {"start_s": 5}]).summary["reasons"]


def test_a_flight_that_cannot_start_says_why():
    Path("taken").mkdir()
    Path("taken/file").touch()
    with pytest.raises(hil.InputError, match="taken: already exists"):
        hil.start(mode="lockstep", out="taken")


def test_a_script_that_just_ends_leaves_a_whole_record():
    script = "import hil; hil.start(mode='lockstep', paused=True, out='run').step(10)"
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
    assert hil.open_run("run").summary["ticks"] == 10


def test_with_no_law_the_caller_flies_what_the_same_law_would():
    given = {"faults": MANY_FAULTS[:9], "duration_s": 20}
    with hil.start(mode="inprocess", law="external", overrides=given, out="run") as flight:
        law, seen = TEMPLATE(flight.session), flight.observe()
        while seen:
            engaged = not np.isnan(seen[0].state[:5]).any()
            seen = flight.send(*(law.step(*seen) if engaged else flight.session.actuators))
            if seen and seen[0].tick in (1, 77):
                assert flight.signals["tick"] == seen[0].tick - 1
            if seen and seen[0].tick == 5000:
                assert flight.command(velocity_ft_s=8000) == 5001
        run = flight.wait()
    command = {"commands[1]": {"at_s": 5.001, "velocity_ft_s": 8000}}
    assert trajectory(run) == trajectory(hil.run(mode="inprocess", law=TEMPLATE, overrides=given | command))
    assert run.summary["ticks"] == 20_000 and hil.replay("run").matches


def test_a_scenario_can_start_away_from_trim():
    offset = {"alpha_rad": 0.002, "altitude_ft": -3}
    run = hil.run(mode="inprocess", duration_s=20, overrides={"start.offset": offset}, out="run")
    assert run.states[0] - hil.trim().state == pytest.approx([0, 0, -3, 0.002, *[0] * 7])
    assert run["altitude_error_ft"][0] == -3 and abs(run["altitude_error_ft"][-1]) < 0.2
    assert hil.replay("run").matches
    for offset, cause in [
        ({"alpha": 1}, "did you mean alpha_rad"),
        ({"alpha_rad": 1}, "outside the envelope"),
    ]:
        with pytest.raises(hil.InputError, match=cause):
            hil.run(mode="inprocess", overrides={"start.offset": offset})
