"""Changes of a law's settings in flight, for each kind of law."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import hil
from fcs.laws import catalogue
from tests.support.live import trajectory
from tests.support.own_laws import TEMPLATES, c_law, fmu_files, pack
from tests.support.peers import HELLO, LENIENT, read_until, settings


class Fussy:
    def __init__(self, session, gain=1.0, mode="a", fixed=2):
        self.trim, self.gain = session.actuators, gain

    def retune(self, gain, mode):
        if gain > 5:
            raise ValueError("too bold")
        self.gain = 1 / gain

    def step(self, measurement, reference):
        self.telemetry = {"gain": self.gain}
        return self.trim


def law_of(kind):
    if kind == "python":
        shutil.copy(TEMPLATES / "python/law.py", "retuned_law.py")
        return "retuned_law:Law"
    if kind.startswith("fmi"):
        return pack("law.fmu", fmu_files(".", int(kind[-1])))
    return c_law("mine") if kind == "c" else kind


def retuned(at_s, **values):
    return {"retunes": [{"at_s": at_s, "settings": values}]}


@pytest.mark.parametrize("kind", ["dnn", "dnn-kalman", "backstepping", "python", "c", "fmi2", "fmi3"])
def test_a_gain_changes_without_a_bump_live_and_scheduled_in_both_processes(kind):
    law, away = law_of(kind), LENIENT | {"start.offset.altitude_ft": 2, "duration_s": 1}
    with hil.start(mode="lockstep", law=law, overrides=away, paused=True, out="live") as flight:
        flight.step(500)
        gain = 2 * flight.status["settings"]["k_altitude"]
        assert flight.tune(k_altitude=gain) == 500 and flight.status["settings"]["k_altitude"] == gain
        flight.step(500)
    run, plain = flight.wait(), hil.run(mode="inprocess", law=law, overrides=away)
    for mode in ("inprocess", "lockstep"):
        assert trajectory(
            hil.run(mode=mode, law=law, overrides=away | retuned(0.5, k_altitude=gain))
        ) == trajectory(run)
    effect = abs(run["elevator_answer_rad"] - plain["elevator_answer_rad"])
    assert not effect[:500].any() and effect.any()
    assert effect[500:502].max() < 1e-4  # with no fade, the step is over 1e-3 rad for each law
    replay = hil.replay("live")
    assert replay.matches and replay.law_rerun


@pytest.mark.parametrize("law", catalogue.BUILT_IN)
def test_each_live_setting_acts_as_if_the_law_had_started_with_it(law):
    with hil.start(mode="inprocess", law=law, paused=True) as flight:
        live = flight.status["settings"]

    def fly(changes):
        return trajectory(hil.run(mode="inprocess", law=law, duration_s=1, overrides=changes))

    for key, value in live.items():
        other = (1.25 * np.array(value) + 1e-3).tolist()
        assert fly(retuned(0, **{key: other})) == (started := fly({f"controller.{key}": other})), key
        assert started != fly({}) or law == "dnn-paper", key  # whose elevator is on its stop


@pytest.mark.parametrize("kind", ["dnn", "python", "c"])
def test_a_gain_that_ramps_on_every_tick_keeps_the_loop_closed(kind):
    ramp = [{"at_s": tick / 1000, "settings": {"k_altitude": 0.2 + tick / 1e4}} for tick in range(2000)]
    given = {"retunes": ramp, "start.offset.alpha_rad": 0.002}
    assert hil.run(mode="inprocess", law=law_of(kind), duration_s=10, overrides=given).passed


@pytest.mark.parametrize("kind", ["python", "c"])
def test_the_templates_stay_in_trim_when_the_gain_on_alpha_changes(kind):
    given = retuned(1, k_alpha=7) | {"commands": []}
    run = hil.run(mode="inprocess", law=law_of(kind), duration_s=5, overrides=given)
    assert np.ptp(run["elevator_rad"]) < 1e-6


@pytest.mark.parametrize(
    "entries",
    [
        {"retunes": [{"at_s": 5 + i / 1000, "settings": {"k_velocity": 5.6 + i / 1000}} for i in range(20)]},
        {"retunes": [{"at_s": i / 2, "settings": {"k_velocity": 5.6}} for i in range(16)]},
        {"commands": [{"at_s": i / 2, "velocity_ft_s": 8820, "altitude_ft": 86000} for i in range(16)]},
        {"commands": [{"at_s": i and 5 + i / 1000, "altitude_ft": 86000 + i} for i in range(20)]},
    ],
)
def test_entries_that_do_not_keep_an_oscillation_going_do_not_excuse_it(entries):
    late = {"kind": "link_delay", "direction": "commands", "delay_s": 0.06}
    run = hil.run(mode="inprocess", duration_s=8, overrides={"faults": [late]} | entries)
    assert "oscillation" in run.summary["reasons"][0]


def test_tuning_refuses_retunes_and_margins_say_that_they_left_them_out():
    Path("flight.toml").write_text("retunes = [{ at_s = 1, settings = { k_alpha = 3 } }]")
    with pytest.raises(hil.InputError, match="retunes: they would replace the tuned settings"):
        hil.tune("flight.toml")
    assert "the retunes" in hil.margins("flight.toml", rate_hz=100).notes[0]


def test_a_python_law_can_refuse_and_one_that_breaks_fails_the_flight():
    with hil.start(mode="inprocess", law=Fussy, duration_s=1, paused=True) as flight:
        for values, cause in [
            ({"gain": 6}, "the law refused gain: too bold"),
            ({"gain": "high"}, "gain: Expected `float`"),
            ({"fixed": 1}, "those that can are gain, mode"),
        ]:
            with pytest.raises(hil.InputError, match=cause):
                flight.tune(**values)
        flight.tune(gain=4)
        flight.step()
        assert flight.signals["law_gain"] == 0.25
        with pytest.raises(hil.InputError, match="failed"):
            flight.tune(gain=0)
        flight.step()
    assert "ZeroDivisionError" in flight.wait().summary["reasons"][0]
    run = hil.run(mode="inprocess", law=Fussy, duration_s=1, overrides=retuned(0.5, gain=6))
    assert run.summary["reasons"][0] == "the law failed at tick 500: retunes: the law refused gain: too bold"


def test_a_c_law_can_refuse():
    check = "const char *fahv_retune(const double *values) {"
    law = c_law("mine", (check, check + 'if (values[0] < 0) return "it must be positive";'))
    with hil.start(mode="inprocess", law=law, duration_s=1, paused=True) as flight:
        with pytest.raises(hil.InputError, match="refused k_altitude: it must be positive"):
            flight.tune(k_altitude=-1)
        flight.step(1000)
    assert trajectory(flight.wait()) == trajectory(hil.run(mode="inprocess", law=law, duration_s=1))


@pytest.mark.parametrize(
    ("law", "retunes", "cause"),
    [
        ("dnn", retuned(0.5, scale=1), r"retunes\[0\]: scale: it is not a setting that can change"),
        ("dnn", retuned(0.5, k_alpha=-1), r"retunes\[0\]: controller.k_alpha"),
        ("dnn", retuned(1, k_alpha=1), r"retunes\[0\].at_s: .* cannot act"),
        ("dnn", retuned(0.5), r"retunes\[0\].settings"),
        ("tests.support.flights:Damper", retuned(0.5, gain=1), "has no setting that can change in flight"),
    ],
)
def test_a_retune_that_cannot_act_is_refused_before_the_flight(law, retunes, cause):
    with pytest.raises(hil.InputError, match=cause):
        hil.run(mode="inprocess", law=law, duration_s=1, overrides=retunes)


def test_a_plain_controller_is_told_the_retunes_and_one_that_cannot_follow_is_refused(start, dial):
    plant = start(
        "plant-server",
        "--bind=ipc://link",
        "--mode=lockstep",
        "--set=retunes[0].settings.gain=2",
        *settings(LENIENT),
    )
    control = dial("ipc://link")
    control.send(HELLO)
    assert control.expect("refused")["reason"] == "retunes"
    control.send(HELLO | {"tunable": {"gain": 1}})
    session = control.expect("welcome")["session"]
    assert control.receive() == {"type": "tune", "session": session, "settings": {"gain": 2}, "tick": 0}
    control.send({"type": "tuned", "session": session, "tick": 0, "refusal": "not today"})
    assert (
        read_until(plant.stdout, "the controller cannot follow the scenario: not today") and plant.wait() == 1
    )
