"""Flights that continue a run from one of its moments."""

import shutil
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

import hil
from tests.support.fake_time import MS, Dying
from tests.support.flights import MANY_FAULTS
from tests.support.live import trajectory
from tests.support.own_laws import c_law
from tests.support.peers import LENIENT

BIAS = {"kind": "sensor_bias", "signal": "altitude_ft", "bias": 1.0}


def fly(out=None, **keys):
    return hil.run(mode="inprocess", overrides={"duration_s": 2} | keys, out=out)


def branch(at_s, mode="inprocess", out=None, **keys):
    return hil.run(from_run="parent", at_s=at_s, mode=mode, overrides=keys, out=out)


@pytest.mark.parametrize("mode", ["inprocess", "lockstep"])
def test_with_no_change_it_ends_on_its_parents_trajectory(mode):
    given = LENIENT | {"faults": MANY_FAULTS, "record.every": 10}
    with hil.start(
        mode="inprocess", law="dnn-kalman", duration_s=1, overrides=given, paused=True, out="parent"
    ) as flight:
        for gain in (1.0, 1.5):
            flight.step(400)
            flight.tune(k_altitude=gain)
        flight.step(200)
    run = branch(0.6, mode)
    assert trajectory(run) == trajectory(flight.wait())
    assert run.summary["branch"] == {"parent": "parent", "tick": 600, "missed_deadlines": 0}


@pytest.mark.parametrize(
    ("mode", "link"), [("inprocess", {}), ("lockstep", {}), ("lockstep", {"link.frames": "datagram"})]
)
@pytest.mark.parametrize("silence", ["freeze", "continue"])
def test_it_has_the_misses_and_restarts_of_its_parent(mode, link, silence):
    script = Dying(100, returns_ns=130 * MS, skipped={20, 21, 350}, takes_ns={40: 3 * MS, 330: 2 * MS})
    parent = script.fly({"duration_s": 0.4, "link.on_silence": silence}, out="parent")
    run = branch(0.3, mode, "child", **link)
    assert trajectory(run) == trajectory(parent) != trajectory(fly(duration_s=0.4))
    for mark in ("missed", "late", "session_start"):
        assert_array_equal(run[mark], parent[mark])
    assert hil.replay("child").matches
    assert run.summary["timing"]["freezes"] == parent.summary["timing"]["freezes"] == (silence == "freeze")


def test_in_real_time_it_catches_up_and_is_judged_on_its_own_ticks():
    parent = Dying(100, returns_ns=130 * MS).fly({"duration_s": 0.4}, out="parent")
    with hil.start(from_run="parent", at_s=0.3, overrides=LENIENT, paused=True, out="child") as flight:
        assert flight.tick == flight.tune(k_alpha=2.5) == 300
        flight.resume()
        run = flight.wait()
    assert_array_equal(run.states[:301], parent.states[:301])
    assert run.summary["branch"]["missed_deadlines"] == parent.summary["timing"]["missed_deadlines"] > 50
    assert (run["round_trip_us"] > 0).sum() == 99 and hil.replay("child").matches


def test_changes_act_from_the_branch_on():
    noise = {"kind": "standard_noise"}
    fly("parent", faults=[BIAS, noise])
    changed = {"faults[0].bias": 2, "faults[2].kind": "link_loss", "faults[2].probability": 0.1}
    changed |= {"controller.k_alpha": 2.5, "commands[0].altitude_ft": 84000, "duration_s": 3}
    faults = [BIAS | {"duration_s": 1}, BIAS | {"bias": 2, "start_s": 1}, noise]
    expected = fly(
        duration_s=3,
        faults=[*faults, {"kind": "link_loss", "probability": 0.1, "start_s": 1}],
        retunes=[{"at_s": 1, "settings": {"k_alpha": 2.5}}],
        **{"commands[1]": {"at_s": 1, "altitude_ft": 84000}},
    )
    assert trajectory(branch(1, **changed)) == trajectory(expected)
    assert trajectory(branch(2, duration_s=3)) == trajectory(fly(duration_s=3, faults=[BIAS, noise]))


def test_a_setting_can_go_back_to_its_first_value():
    first = {"at_s": 0.5, "settings": {"k_alpha": 3}}
    fly("parent", retunes=[first])
    expected = fly(retunes=[first, {"at_s": 1, "settings": {"k_alpha": 2.0}}])
    assert trajectory(branch(1, **{"controller.k_alpha": 2.0})) == trajectory(expected)


@pytest.mark.parametrize(
    ("at_s", "changes", "cause"),
    [
        (2.5, {}, "not within its 0 to 2 s"),
        (float("nan"), {}, "not within"),
        (2, {}, "give a longer one"),
        (None, {}, "both a run and a time"),
        (1, {"fuel": 0.2}, "fuel: a branch cannot change it"),
        (1, {"controller.law": "lqr"}, "controller.law: a branch cannot change it"),
        (1, {"controller.thrust_gain": 40}, "thrust_gain: it is not a setting that can change"),
        (1, {"faults": [BIAS | {"duration_s": 0.5}]}, "over before the branch"),
        (1, {"commands": []}, "cannot be taken back"),
    ],
)
def test_what_would_change_the_past_is_refused(at_s, changes, cause):
    fly("parent")
    with pytest.raises(hil.InputError, match=cause):
        branch(at_s, **changes)


def test_the_law_may_have_moved_but_not_changed(command):
    parent = hil.run(
        mode="inprocess", duration_s=2, law=c_law("mine"), overrides={"controller.k_alpha": 8}, out="parent"
    )
    shutil.move("mine", "moved")
    flight = ["hil", "run", "--mode=inprocess", "--from=parent", "--at=1"]
    assert trajectory(parent) in command(*flight, "--law=moved/liblaw.so").stdout
    edited = command(*flight, "--law", c_law("edited", ("0.04 *", "0.05 *")))
    assert edited.returncode == 2 and "it is not the law that flew parent" in edited.stderr


def test_it_fails_if_it_does_not_reach_its_parents_state():
    fly("parent")
    stored = Path("parent/scenario.toml")
    stored.write_text(stored.read_text().replace("k_alpha = 2.0", "k_alpha = 2.1"))
    assert branch(1).summary["reasons"][0].startswith("the branch diverged from parent: at tick 1000")


def test_only_the_edited_part_of_an_entry_changes():
    drift, back = (
        {"kind": "sensor_drift", "signal": "altitude_ft", "per_s": 1},
        {"at_s": 0.5, "velocity_ft_s": 7820},
    )
    fly("parent", faults=[drift], **{"commands[1]": back})
    run = branch(1, **{"commands[0].altitude_ft": 85500, "faults[0].duration_s": 1.5})
    commands = {"commands[1]": back, "commands[2]": {"at_s": 1, "altitude_ft": 85500}}
    assert trajectory(run) == trajectory(fly(faults=[drift | {"duration_s": 1.5}], **commands))


def test_a_scenario_is_written_with_its_own_vehicle(command):
    command("hil", "init", "--vehicle", "mine.toml")
    text = Path("mine.toml").read_text()
    Path("mine.toml").write_text(text.replace("rate_deg_s = 100", "rate_deg_s = 90"))
    parent = fly("parent", vehicle="mine.toml")
    assert command("hil", "scenario", "parent", "--out=found/a.toml").returncode == 0
    assert (
        "part of the run's record"
        in command("hil", "scenario", "parent", "--force", "--out=parent/scenario.toml").stderr
    )
    shutil.rmtree("parent")
    assert "rate_deg_s = 90" in Path("found/a-vehicle.toml").read_text()
    assert trajectory(hil.run("found/a.toml", mode="inprocess")) == trajectory(parent)
