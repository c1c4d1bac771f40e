"""The plant's timing rules, on a fake clock."""

import numpy as np
import pytest

from tests.support.fake_time import MS, Dying, Script, Tardy


def marked(run, name):
    return run["tick"][run[name] == 1].tolist()


@pytest.mark.parametrize("delay", [1, 3])
def test_a_command_acts_exactly_delay_ticks_after_its_frame(delay):
    run = Script().fly({"delay_ticks": delay})
    assert run.passed
    assert np.array_equal(run["phi_cmd"][delay:], run["phi_answer"][:-delay])
    assert np.all(run["phi_cmd"][:delay] == run["phi"][0])
    assert len(set(run["phi_answer"])) > 100


def test_a_miss_holds_the_last_command():
    run = Tardy(skipped={50, 51}).fly({})
    assert marked(run, "missed") == [51, 52]
    assert run.summary["timing"]["missed_deadlines"] == 2
    assert run["phi_cmd"][50:54].tolist() == run["phi_answer"][[49, 49, 49, 52]].tolist()


@pytest.mark.parametrize("delay", [1, 3])
@pytest.mark.parametrize(("beyond_ns", "late"), [(0, False), (1, True)])
def test_a_command_is_late_one_nanosecond_after_its_deadline(delay, beyond_ns, late):
    run = Tardy(takes_ns={50: delay * MS + beyond_ns}).fly({"delay_ticks": delay})
    assert marked(run, "late") == [50] * late
    assert marked(run, "missed") == [50 + delay] * late
    assert run.summary["dropped"]["plant"]["late"] == late
    assert (run["phi_answer"][50] in run["phi_cmd"]) != late
    assert run["round_trip_us"][50] == pytest.approx(1000 * delay)


@pytest.mark.parametrize(("late_ns", "slipped"), [(MS // 4, False), (MS // 4 + 1, True), (40 * MS, True)])
def test_a_slip_rebases_the_schedule_without_a_burst(late_ns, slipped):
    script = Script(stalls={50: late_ns})
    run = script.fly({})
    assert marked(run, "slipped") == [50] * slipped
    assert run.summary["timing"]["slips"] == slipped
    assert run.summary["timing"]["missed_deadlines"] == 0
    assert run["release_lateness_us"][50] == pytest.approx(late_ns / 1000)
    gaps = np.diff([script.sent_at[tick] for tick in range(49, 60)]).tolist()
    assert gaps == [MS + late_ns, MS if slipped else MS - late_ns] + [MS] * 8


def test_misses_and_slips_together_fail_the_verdict_at_one_percent():
    assert Tardy(skipped={50}, stalls={90: MS}).fly({}, out="two").passed
    run = Tardy(skipped={50, 60}, stalls={90: MS}).fly({}, out="three")
    assert run.summary["reasons"] == ["2 misses and 1 slips in 300 ticks are not under 1%"]


@pytest.mark.parametrize("delay", [1, 4])
def test_time_freezes_after_exactly_the_hold_and_fails_if_nobody_returns(delay):
    script = Dying(50)
    run = script.fly({"delay_ticks": delay, "link.reconnect_timeout_s": 3})
    assert marked(run, "missed") == list(range(50 + delay, 150 + delay))
    assert np.all(run["phi_cmd"][49 + delay :] == run["phi_answer"][49])
    assert run.summary["ticks"] == 150 + delay
    assert (run.summary["timing"]["freezes"], run.summary["timing"]["frozen_s"]) == (1, 3)
    assert "no controller returned within 3 s" in run.summary["reasons"][0]
    assert not run.summary["complete"]


@pytest.mark.parametrize(("silent_ticks", "freezes"), [(99, 0), (101, 1)])
def test_only_silence_longer_than_the_hold_freezes(silent_ticks, freezes):
    run = Tardy(skipped=range(50, 50 + silent_ticks)).fly({})
    assert run.summary["timing"]["freezes"] == freezes


def test_a_returning_controller_continues_from_the_actuators():
    script = Dying(50, returns_ns=2101 * MS)
    run = script.fly({"limits.miss_and_slip_fraction": 1})
    assert marked(run, "session_start") == [0, 151]
    assert (run["phi_answer"][151], run["elevator_answer_rad"][151]) == tuple(run.actuators[151])
    assert script.sent_at[152] - script.sent_at[151] == MS
    assert run.summary["timing"]["frozen_s"] == pytest.approx(2)
    assert run.summary["complete"]
    assert run.summary["reasons"] == ["the controller went silent: 1 freezes, of 0 allowed"]


def test_a_scenario_can_keep_time_running_through_silence():
    script = Dying(50, returns_ns=150 * MS)
    run = script.fly({"link.on_silence": "continue", "limits.miss_and_slip_fraction": 1})
    assert run.passed
    assert marked(run, "session_start") == [0, 200]
    assert marked(run, "missed") == list(range(51, 201))
    assert script.sent_at[299] - script.sent_at[0] == 299 * MS
    assert [event["event"] for event in run.events] == ["session", "silence", "session"]


def test_with_time_running_the_wait_for_a_controller_still_ends():
    run = Dying(50).fly({"link.on_silence": "continue", "link.reconnect_timeout_s": 0.05})
    assert run.summary["ticks"] == 201
    assert "no controller returned within 0.05 s" in run.summary["reasons"][0]


def test_lockstep_waits_for_a_slow_answer_but_not_for_ever():
    run = Tardy(takes_ns={50: 1900 * MS}, skipped={80}).fly({}, "lockstep")
    assert (run.summary["ticks"], run.summary["timing"]["missed_deadlines"]) == (80, 0)
    assert run.summary["timing"]["freezes"] == 1


def test_a_plant_that_stalls_in_lockstep_does_not_blame_the_controller():
    class StalledPlant(Script):
        def on_frame(self, frame):
            if self.tick == 50:
                self.now_ns += 5000 * MS
                self.hello()
            super().on_frame(frame)

    assert StalledPlant().fly({}, "lockstep").summary["reasons"] == []


def test_a_peer_that_only_says_hello_wins_no_time():
    class Greeter(Script):
        def on_frame(self, frame):
            self.after(2500 * MS, self.hello)

    script = Greeter()
    run = script.fly({"link.connect_timeout_s": 6})
    assert run.summary["reasons"] == ["no controller answered within 6 s"]
    assert script.now_ns == 7000 * MS


def test_an_injected_outage_never_freezes():
    run = Script().fly({"faults": [{"kind": "link_drop", "start_s": 0.02, "duration_s": 0.25}]})
    assert run.passed
    assert run.summary["timing"]["freezes"] == run.summary["timing"]["missed_deadlines"] == 0
    assert len(set(run["phi_cmd"][20:270])) == 1


def test_a_slip_counts_for_the_time_that_it_lost():
    run = Script(stalls={50: 3 * MS}).fly({})
    assert (run.summary["timing"]["slips"], run.summary["timing"]["lost_s"]) == (1, 0.003)
    assert run.summary["reasons"] == [
        "0 misses and 1 slips, which lost 0.003 s or 3 ticks, in 300 ticks are not under 1%"
    ]


def test_a_plant_that_was_stopped_fails_however_long_the_flight():
    run = Script(stalls={50: 20_000 * MS}).fly({"limits.miss_and_slip_fraction": np.inf})
    (reason,) = run.summary["reasons"]
    assert "the plant stalled" in reason and "20 s were lost" in reason
    assert [(event["event"], event["tick"]) for event in run.events[1:]] == [("stall", 50)]
