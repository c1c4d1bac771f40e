"""The record on a full disk and on a slow one."""

import resource
import threading
from functools import partial

import pytest

import hil
from plant_server.flight import conduct
from plant_server.record import sinks
from tests.support.fake_time import Script
from tests.support.peers import HELLO, LENIENT, settings, wait_until


@pytest.mark.parametrize("mode", ["inprocess", "lockstep"])
def test_a_full_disk_ends_the_flight_and_leaves_a_readable_record(command, mode):
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (200_000, 200_000))
    result = command("hil", "run", f"--mode={mode}", "--out=run", preexec_fn=limit)
    assert result.returncode == 1, result.stderr
    run = hil.open_run("run")
    assert not run.summary["complete"]
    assert "the record could not be written" in run.summary["reasons"][0]
    assert len(run.rows) == 200_000 // run.rows.itemsize
    assert len(run.rows) + run.summary["record"]["dropped_rows"] == run.summary["ticks"] < 300_000
    replay = hil.replay("run")
    assert (replay.difference, replay.ticks) == (None, len(run.rows))


def test_a_stalled_disk_blocks_no_tick_and_its_drops_are_counted(monkeypatch):
    disk_free, put = threading.Event(), sinks._put

    def stalled_put(file, data):
        assert disk_free.wait(60)
        put(file, data)

    class Flying(Script):
        def on_frame(self, frame):
            if self.tick == 19_000:  # more than the ring and the queue hold together
                disk_free.set()
            super().on_frame(frame)

    monkeypatch.setattr(sinks, "_put", stalled_put)
    monkeypatch.setattr(conduct, "DiskSink", partial(sinks.DiskSink, backlog=2))
    run = Flying().fly({"duration_s": 20})
    assert len(run.rows) + run.summary["record"]["dropped_rows"] == 20_000 > len(run.rows)
    assert not run.summary["complete"]
    ideal = hil.run(mode="inprocess", duration_s=20)
    assert run.summary["trajectory_sha256"] == ideal.summary["trajectory_sha256"]
    gap = next(event["tick"] for event in run.events if event["event"] == "gap")
    replay = hil.replay("fake")
    assert (replay.difference, replay.ticks) == (None, gap)


def test_rows_reach_the_disk_without_waiting_for_the_flight_to_end(start, dial):
    plant = start("plant-server", "--bind=ipc://link", "--mode=lockstep", "--out=run", *settings(LENIENT))
    peer = dial("ipc://link")
    peer.send(HELLO)
    session = peer.expect("welcome")
    for tick in range(200):
        peer.expect("frame")
        peer.send([2, session["session"], tick, tick - 1, session["actuators"]])
    wait_until(lambda: len(hil.open_run("run").rows) >= 180)
    plant.kill()
    plant.wait()
    run = hil.open_run("run")
    assert run["tick"][:180].tolist() == list(range(180))
    assert not run.summary["complete"]
