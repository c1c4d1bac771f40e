"""A law that does not work fails, and the record says why."""

import math
import shlex

import msgpack
import numpy as np
import pytest

import hil
from tests.support.fake_time import Script
from tests.support.peers import HELLO, LENIENT, OVERSIZED, PATIENCE_S, read_until

NO_GAMMA = {"kind": "sensor_dropout", "signal": "gamma_rad"}


class Faltering:
    def __init__(self, session, ticks):
        self.trim, self.ticks = session.actuators, range(*ticks)

    def step(self, measurement, reference):
        return (self.trim[0], math.nan) if measurement.tick in self.ticks else self.trim


def fly(mode, **overrides):
    return hil.run(mode=mode, duration_s=0.3, out="run", overrides=LENIENT | overrides)


@pytest.mark.parametrize("mode", ["inprocess", "lockstep"])
@pytest.mark.parametrize("ticks", [(0, 300), (40, 41)])
def test_commands_that_are_not_finite_are_counted_and_fail(mode, ticks):
    run = fly(mode, controller={"law": f"{__name__}:Faltering", "ticks": ticks}, record={"every": 100})
    assert run["tick"][run["rejected"] > 0].tolist() == list(range(*ticks))
    assert run.summary["answers"]["rejected"] == len(range(*ticks))
    (reason,) = run.summary["reasons"]
    assert f"rejected as not finite, of 0 allowed; the first at {ticks[0] / 1000:g} s" in reason
    assert [(event["event"], event["tick"]) for event in run.events[1:]] == [("rejected", ticks[0])]
    replay = hil.replay("run")
    assert replay.matches and replay.law_rerun


def test_a_scenario_can_allow_some():
    law = {"law": f"{__name__}:Faltering", "ticks": (5, 8)}
    assert fly("inprocess", controller=law, **{"limits.rejected_commands": 3}).passed


@pytest.mark.parametrize("mode", ["realtime", "lockstep"])
def test_an_external_command_that_is_not_finite_holds_its_actuator_and_fails(mode):
    class External(Script):
        def hello(self):
            self.peer.send(HELLO)

        def on_frame(self, frame):
            self.peer.send([2, frame["session"], self.tick, self.tick - 1, [math.inf, 1e-4 * self.tick]])

    run = External().fly({"duration_s": 0.05}, mode)
    assert (run.summary["answers"]["rejected"], run.summary["complete"], run.passed) == (50, True, False)
    assert set(run["phi_cmd"]) == {run["phi"][0]}
    assert np.array_equal(run["elevator_cmd_rad"][1:], 1e-4 * np.arange(49))
    assert hil.replay("fake").matches


@pytest.mark.parametrize(
    ("law", "mode"), [("dnn", "lockstep"), ("lqr", "inprocess"), ("backstepping", "inprocess")]
)
def test_a_law_that_never_engages_names_the_sensor_that_it_lacks(law, mode):
    run = fly(mode, faults=[NO_GAMMA], controller={"law": law})
    assert run.summary["reasons"] == ["the law never engaged: it had no valid gamma_rad"]
    assert run["waiting"].all() and "gamma_rad" in run.events[1]["text"]


def test_a_law_that_engages_late_passes_and_the_record_shows_when():
    run = fly("inprocess", faults=[NO_GAMMA | {"duration_s": 0.02}])
    assert run.passed and run.summary["answers"]["waiting_ticks"] == run["waiting"].sum() == 20


def packed(*slots):
    return [msgpack.packb(list(slots))]


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (lambda s: packed(2, s, 5, 4, [0.3]), "slot 4, command: expected [phi, elevator_rad], got [0.3]"),
        (
            lambda s: packed(2, s, 5, 5, [0.3, 0]),
            "slot 3, previous: expected a whole number from -1 to tick - 1",
        ),
        (lambda s: packed(2, s, 5, 4, [0.3, 0], 0, [1]), "slot 6, telemetry: expected exactly 13 numbers"),
        (lambda s: packed(1, s, 5, 4, [0.3, 0]), "slot 0, kind: expected 2, got 1"),
        (lambda s: packed(2, s + 1, 5, 4, [0.3, 0]), "copy the session of the frame"),
        (lambda s: packed(2, s, 6, 4, [0.3, 0]), "tick 6, which has not been sent"),
        (lambda s: packed(2, s, 4, 3, [0.3, 0]), "tick 4, which is already answered"),
        (lambda s: packed(0.3, 0.1), "expected the array [2, session, tick"),
        (lambda s: [msgpack.packb({"\x1b[2J": 0.3})], "got {'\\x1b[2J': 0.3}"),
        (lambda s: [b"[2, 7]"], "not one msgpack value"),
        (lambda s: [b"", *packed(2, s, 5, 4, [0.3, 0])], "several parts"),
        (lambda s: [OVERSIZED[0]], "200,001 bytes"),
    ],
)
def test_a_dropped_answer_is_explained(message, cause):
    class Clumsy(Script):
        def on_frame(self, frame):
            if self.tick == 5:
                self.peer.send_raw(message(frame["session"]))
            super().on_frame(frame)

    _, event = Clumsy().fly({"duration_s": 0.01}, "lockstep").events
    assert event["event"] == "bad_message" and cause in event["text"]


def test_it_is_said_at_once_while_lockstep_waits(start, dial):
    bench = start("hil", "run", "--external", "--mode=lockstep", "--duration=0.01", "--out=run")
    words = shlex.split(read_until(bench.stderr, "start a controller").partition("example:")[2])
    peer = dial(words[words.index("--connect") + 1])
    peer.send(HELLO)
    session = peer.expect("welcome")
    peer.expect("frame")
    peer.send([2, session["session"], 0, -1, 0.3, 0.1])
    assert "slot 4, command" in read_until(bench.stderr, "a message was dropped")
    peer.send([2, session["session"], 0, -1, session["actuators"]])
    peer.hold_trim(session)
    assert bench.wait(PATIENCE_S) == 0
