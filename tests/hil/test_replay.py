import json
from pathlib import Path

import numpy as np
import pytest

import hil
from tests.support.fake_time import MS, Dying, Script, Tardy
from tests.support.flights import MANY_FAULTS
from tests.support.peers import HELLO


def record(**overrides):
    return hil.run(mode="inprocess", duration_s=5, out="run", overrides=overrides)


def alter(run, tick, signal, factor):
    rows = np.memmap(run.folder / "ticks.bin", run.rows.dtype, "r+")
    rows[signal][tick] *= factor
    rows.flush()


def outcome(folder):
    replay = hil.replay(folder)
    return replay.difference, replay.ticks, replay.notes


@pytest.mark.parametrize("every", [1, 7, 3000])
def test_a_record_replays_exactly_however_thin(every):
    record(faults=MANY_FAULTS[:8], record={"every": every})
    assert outcome("run") == (None, 5000, [])


@pytest.mark.parametrize("every", [1, 7])
@pytest.mark.parametrize("delay", [1, 3])
@pytest.mark.parametrize("on_silence", ["freeze", "continue"])
def test_misses_late_commands_slips_and_a_restart_replay_exactly(on_silence, delay, every):
    script = Dying(80, 130 * MS, skipped={10, 11, 250}, takes_ns={30: 5 * MS}, stalls={60: 2 * MS})
    run = script.fly(
        {"link.on_silence": on_silence, "delay_ticks": delay, "record.every": every, "faults": MANY_FAULTS}
    )
    assert run["late"].any()
    assert run["session_start"].sum() == 2
    assert outcome("fake") == (None, 300, [])


@pytest.mark.parametrize(
    ("lost", "skipped"),
    [({50}, ()), ({50, 51}, ()), (range(50, 140), ()), (range(50, 140), [52, 53, *range(70, 130, 3)])],
    ids=["one", "two", "many", "among skipped frames"],
)
def test_answers_lost_on_the_way_replay_exactly(lost, skipped):
    class Lossy(Script):
        def on_frame(self, frame):
            if self.tick not in skipped:
                answer = self.answer(frame)
                if self.tick not in lost:
                    self.send(answer)

    assert Lossy().fly({})["missed"].sum() == len(lost)
    assert outcome("fake") == (None, 300, [])


def test_a_flight_that_ended_frozen_replays_to_its_end():
    assert Dying(50).fly({}).summary["ticks"] == 151
    assert outcome("fake") == (None, 151, [])


@pytest.mark.parametrize("law", ["external", "dnn", "planted:Law"])
def test_an_external_controller_replays_on_its_recorded_commands(law):
    class External(Tardy):
        def hello(self):
            self.peer.send(HELLO | {"law": law})

    Path("planted.py").write_text("open('imported', 'w').close()")
    External(skipped={20}, takes_ns={40: 2 * MS}).fly({})
    difference, ticks, (note,) = outcome("fake")
    assert (difference, ticks) == (None, 300)
    assert "the plant alone was rerun" in note
    assert not Path("imported").exists()


def test_replay_stops_at_the_first_gap():
    rows = np.array(record().rows)
    np.delete(rows, np.s_[3000:3100]).tofile("run/ticks.bin")
    difference, ticks, notes = outcome("run")
    assert (difference.replayed, ticks, notes[0]) == (
        "damaged",
        3000,
        "the record is incomplete from tick 3000 on",
    )


@pytest.mark.parametrize("signal", ["alpha_rad", "phi_cmd", "elevator_answer_rad"])
def test_the_first_difference_is_named_down_to_the_last_bit(signal):
    run = record()
    alter(run, 2500, signal, 1 + 2**-52)
    alter(run, 2600, "velocity_ft_s", 2)
    assert hil.replay("run").difference[:2] == (2500, signal)


def test_the_command_reports_a_difference_and_fails(command):
    alter(record(), 17, "altitude_ft", 2)
    result = command("hil", "replay", "run")
    assert result.returncode == 1
    assert "tick 17: altitude_ft" in result.stdout


def test_another_build_is_held_to_the_stated_tolerance():
    run, header = record(), Path("run/record.json")
    header.write_text(json.dumps(json.loads(header.read_text()) | {"written_by": {"cpu": "another"}}))
    alter(run, 100, "altitude_ft", 1 + 5e-9)
    assert (hil.replay("run").tolerance, hil.replay("run").matches) == (1e-8, True)
    assert hil.replay("run", tolerance=0).difference.tick == 100
    alter(run, 200, "altitude_ft", 1 + 2e-8)
    assert hil.replay("run").difference[:2] == (200, "altitude_ft")


def test_no_tolerance_covers_an_infinite_value():
    alter(record(), 100, "altitude_ft", np.inf)
    assert hil.replay("run", tolerance=1e-8).difference[:2] == (100, "altitude_ft")


def test_a_thinned_record_of_an_external_controller_is_refused():
    class External(Script):
        def hello(self):
            self.peer.send(HELLO)

    External().fly({"record.every": 10})
    with pytest.raises(hil.InputError, match="lacks the command of tick 1"):
        hil.replay("fake")
