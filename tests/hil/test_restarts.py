"""One side dies in mid-flight and is started again."""

import signal

import pytest

import hil
from tests.support.flights import wait_for_rows
from tests.support.peers import LENIENT, PATIENCE_S, read_until, settings

PATIENT = LENIENT | {"link.reconnect_timeout_s": 60}


@pytest.mark.parametrize("mode", ["realtime", "lockstep"])
def test_a_restarted_controller_takes_over_from_the_actuators(start, mode):
    overrides = settings(PATIENT | {"link.hold_s": 0.5})
    plant = start("plant-server", "--bind=ipc://link", f"--mode={mode}", "--out=run", *overrides)
    first = start("fcs", "--connect=ipc://link")
    wait_for_rows("run")
    first.kill()
    read_until(plant.stderr, "time is frozen")
    start("fcs", "--connect=ipc://link")
    read_until(plant.stderr, "is flying from")
    while hil.open_run("run")["session_start"][:-20].sum() < 2:
        wait_for_rows("run")
    plant.terminate()
    assert plant.wait(PATIENCE_S) == 1

    run = hil.open_run("run")
    tick = run["session_start"].nonzero()[0][1]
    assert (run["phi_answer"][tick], run["elevator_answer_rad"][tick]) == tuple(run.actuators[tick])
    assert any("freezes, of 0 allowed" in reason for reason in run.summary["reasons"])
    replay = hil.replay("run")
    assert (replay.difference, replay.ticks, replay.notes) == (None, run.summary["ticks"], [])


def test_a_controller_that_was_only_stalled_comes_back_by_itself(start):
    plant = start("plant-server", "--bind=ipc://link", "--out=run", "--set=link.reconnect_timeout_s=60")
    controller = start("fcs", "--connect=ipc://link")
    wait_for_rows("run")
    controller.send_signal(signal.SIGSTOP)
    read_until(plant.stderr, "time is frozen")
    controller.send_signal(signal.SIGCONT)
    read_until(plant.stderr, "is flying from")
    wait_for_rows("run")
    plant.terminate()
    plant.wait(PATIENCE_S)
    assert hil.open_run("run").summary["sessions"] > 1
    assert hil.replay("run").matches


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_controller_started_first_outlives_a_plant_restart(start, command, number):
    controller = start("fcs", "--connect=ipc://link")
    read_until(controller.stderr, "seeking a plant")
    arguments = ["plant-server", "--bind=ipc://link", *settings(PATIENT)]
    first = start(*arguments, "--out=first")
    wait_for_rows("first")
    first.send_signal(number)
    first.wait(PATIENCE_S)
    assert command(*arguments, "--out=second", "--mode=lockstep", "--duration=0.2").returncode == 0
    assert controller.wait(PATIENCE_S) == 0
    fresh = hil.run(mode="inprocess", duration_s=0.2)
    assert hil.open_run("second").summary["trajectory_sha256"] == fresh.summary["trajectory_sha256"]
