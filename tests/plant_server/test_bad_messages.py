"""What the plant does with messages that it should not act on."""

import json
import math

import msgpack
import pytest

import hil
from tests.support.fake_time import Script
from tests.support.peers import HELLO, MALFORMED_FRAMES, MALFORMED_MAPS, OVERSIZED, PATIENCE_S

HARD_OVER = [1.5, 0.3]


def command(session, tick, values=HARD_OVER):
    return [msgpack.packb([2, session, tick, -1, values])]


CASES = {
    "frames": ("malformed", lambda session: MALFORMED_FRAMES),
    "maps": ("malformed", lambda session: MALFORMED_MAPS),
    "multipart": ("malformed", lambda session: [command(session, 50) * 2, [b"", *command(session, 50)]]),
    "future": ("malformed", lambda session: [command(session, 51)]),
    "oversized": ("oversized", lambda session: [OVERSIZED]),
    "duplicate": ("duplicate", lambda session: [command(session, 49), command(session, 3)]),
    "stale": ("stale_session", lambda session: [command(session + 1, 50)]),
}


def counted(run):
    return {name: count for name, count in run.summary["dropped"]["plant"].items() if count}


def undisturbed():
    return Script().fly({}, out="undisturbed").summary["trajectory_sha256"]


@pytest.mark.parametrize("mode", ["realtime", "lockstep"])
@pytest.mark.parametrize("case", CASES)
def test_a_bad_message_is_counted_and_moves_nothing(case, mode):
    counter, messages = CASES[case]

    class Noisy(Script):
        def on_frame(self, frame):
            for parts in messages(frame["session"]) if self.tick == 50 else ():
                self.peer.send_raw(parts)
            super().on_frame(frame)

    run = Noisy().fly({}, mode)
    assert counted(run) == {counter: len(messages(0))}
    assert run.summary["trajectory_sha256"] == undisturbed()


def test_a_malformed_hello_opens_no_session():
    hellos = [{"law": "\x1b[2J"}, {"law": 3}, {"protocol": "1"}, {"protocol": None}, {"settings": [1]}]

    class Stammering(Script):
        def on_start(self):
            for parts in MALFORMED_MAPS:
                self.peer.send_raw(parts)
            for fields in hellos:
                self.peer.send(HELLO | fields)
            self.hello()

    run = Stammering().fly({})
    assert counted(run) == {"malformed": len(MALFORMED_MAPS) + len(hellos)}
    assert [event["event"] for event in run.events] == ["bad_message"] * 10 + ["session"]
    assert "expected a hello" in run.events[0]["text"]


@pytest.mark.parametrize("mode", ["realtime", "lockstep"])
def test_a_second_controller_cannot_take_over(mode):
    class Contested(Script):
        def on_frame(self, frame):
            if self.tick == 50:
                self.stranger.send(HELLO)
                self.stranger.send_raw(command(frame["session"], 50))
            if self.tick == 299:
                self.told = [self.stranger.receive(), self.stranger.pending()]
            super().on_frame(frame)

    script = Contested()
    run = script.fly({}, mode)
    assert script.told == [{"type": "refused", "reason": "busy", "protocol": 1}, False]
    assert counted(run) == {"stale_session": 1}
    assert run.summary["trajectory_sha256"] == undisturbed()


def test_a_version_mismatch_names_both_versions():
    class Newer(Script):
        def on_start(self):
            self.stranger.send(HELLO | {"protocol": 9})
            self.after(1, lambda: setattr(self, "told", self.stranger.receive()))

    script = Newer()
    (reason,) = script.fly({}).summary["reasons"]
    assert "the plant speaks version 1, the controller version 9" in reason
    assert script.told == {"type": "refused", "reason": "protocol", "protocol": 1}


@pytest.mark.parametrize(
    "report",
    [
        {"dropped": {"late": "many"}, "realtime": {"policy": [], "refused": 3}},
        {"dropped": {"late": None}, "realtime": {"other": 1}},
        {"dropped": {"late": math.nan}, "realtime": {"cpu": math.inf}},
    ],
)
def test_an_odd_farewell_cannot_spoil_the_summary(report, start, dial, tmp_path):
    plant = start("plant-server", "--bind=ipc://link", "--mode=lockstep", "--duration=0.01", "--out=run")
    peer = dial("ipc://link")
    peer.send(HELLO)
    peer.hold_trim(peer.expect("welcome"), report)
    assert plant.wait(30) == 0, plant.stderr.read()
    summary = json.loads((tmp_path / "run/summary.json").read_text(), parse_constant=pytest.fail)
    assert summary["complete"]


def test_the_plant_ends_by_itself_when_a_law_fails_on_its_first_frame(start, dial):
    plant = start("plant-server", "--bind=ipc://link", "--mode=lockstep", "--out=run")
    control = dial("ipc://link")
    control.send(HELLO)
    control.send({"type": "failed", "session": control.expect("welcome")["session"], "cause": "no table"})
    assert plant.wait(PATIENCE_S) == 1
    assert hil.open_run("run").summary["reasons"] == ["the law failed at tick 0: no table"]
