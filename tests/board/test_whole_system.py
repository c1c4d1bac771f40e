"""docs/deploy.md, followed on an emulated ARM board with systemd and Debian's real-time kernel.

The tests are the steps of one story, on one board, and run in order. Nothing here is timed.
"""

import json
import os
import shlex
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import hil
from fcs import __version__
from tests.conftest import ROOT
from tests.support.bundles import altered
from tests.support.flights import recorded_bytes
from tools.board.emulator import ADDRESS, Board

pytestmark = pytest.mark.slow

MANUAL = (ROOT / "docs/deploy.md").read_text(encoding="utf-8")
INSTALLED = ".local/share/fahv-hil"
OURS = [sys.executable, "-m", "hil"]
OLD, NEWEST = ROOT / "build/release-0.1.0", ROOT / "build/versions/newest/.venv/bin/hil"
EMULATED = "--mode lockstep --rate 100 --duration 5 --set link.answer_timeout_s=60"


class Desk:
    """The workstation."""

    def __init__(self, folder, board):
        self.folder, self.board, self.flights = folder, board, 0

    def hil(self, line, status=0, program=OURS, **environment):
        environment = os.environ | {"HIL_SSH": shlex.join(self.board.ssh)} | environment
        command = [*program, *shlex.split(line)[1:]]
        done = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=900
        )
        assert status is None or done.returncode == status, done.stdout + done.stderr
        return done.stdout if status == 0 else done.stderr

    def on_board(self, script):
        done = self.board.run(script)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def fly(self, line, options=EMULATED):
        self.flights += 1
        self.hil(f"{line} {options} --out run{self.flights}")
        return hil.open_run(self.folder / f"run{self.flights}")

    def fly_service(self, options=EMULATED):
        line = documented("hil run --external --set link.endpoint='tcp://*:5555' --set link.keys=keys")
        return self.fly(line, f"{options} --set link.connect_timeout_s=180")

    def current(self):
        return self.on_board(f"basename $(readlink {INSTALLED}/current)")


def documented(line):
    assert f"$ {line}\n" in MANUAL
    return line


def flew_as_here(run, **settings):
    here = hil.run(mode="inprocess", rate_hz=100, duration_s=5, **settings)
    return run.summary["trajectory_sha256"] == here.summary["trajectory_sha256"]


def release_of(run):
    return run.events[0]["release"]


def patiently(condition):
    give_up = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.1)


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("desk")
    board = Board(ROOT / "build/board", folder / "board", port)
    try:
        board.power_on()
        yield Desk(folder, board)
    finally:
        board.cut_power()
        (folder / "board/disk.img").unlink()


def test_the_board_is_as_it_comes(desk):
    assert "PREEMPT_RT" in desk.on_board("uname -v") and desk.on_board("uname -m") == "aarch64"
    assert desk.on_board("systemctl is-system-running") == "running"
    assert (
        desk.on_board("python3 -V").startswith("Python 3.11")
        and desk.board.run("command -v cc pip").returncode
    )


def test_release_0_1_0_is_deployed_and_flies_against_this_plant(desk):
    desk.hil(f"hil deploy {ADDRESS}", PYTHONPATH=str(OLD))
    assert desk.current().startswith("0.1.0-")
    assert flew_as_here(desk.fly(f"hil run --target {ADDRESS}"))


def test_the_service_is_enabled(desk):
    desk.on_board(documented(f"sudo cp ~/{INSTALLED}/current/fcs@.service /etc/systemd/system/"))
    desk.on_board(documented("sudo systemctl enable --now fcs@pi"))
    run = desk.fly_service()
    assert flew_as_here(run) and release_of(run) is None


def test_this_release_upgrades_it_and_can_roll_back_to_it(desk):
    assert "the service has restarted" in desk.hil(documented(f"hil deploy {ADDRESS}"))
    assert release_of(desk.fly_service()) == __version__
    desk.hil(f"hil deploy {ADDRESS} --rollback")
    run = desk.fly_service()
    assert desk.current().startswith("0.1.0-") and flew_as_here(run) and release_of(run) is None
    desk.hil(f"hil deploy {ADDRESS} --rollback")
    assert release_of(desk.fly_service()) == __version__


def test_a_deploy_replaces_the_service_that_a_rollback_cut_short_has_left_running(desk):
    with ThreadPoolExecutor() as pool:
        pool.submit(desk.hil, f"hil deploy {ADDRESS} --rollback", None)
        desk.on_board(f"until readlink {INSTALLED}/current | grep -q /0.1.0; do sleep 0.1; done; sync")
        desk.board.cut_power()
    desk.board.power_on()
    assert release_of(desk.fly_service()) is None
    desk.hil("hil bundle --arch aarch64 --python 3.11 --out plain.tar.gz")
    assert "the service has restarted" in desk.hil(f"hil deploy {ADDRESS} plain.tar.gz")
    assert release_of(desk.fly_service()) == __version__


def test_the_doctors_fix_grants_real_time(desk):
    def fixes():
        found = json.loads(desk.hil(documented(f"hil doctor --target {ADDRESS}") + " --json --duration 0.2"))
        return {finding["check"]: finding["fix"] for finding in found["findings"]}

    before = fixes()
    assert "rtprio" in before["real-time priority"] and not before["kernel preemption"]
    desk.on_board(
        documented(
            r"printf 'pi - rtprio 98\npi - memlock unlimited\n' | sudo tee /etc/security/limits.d/fcs.conf"
        )
    )
    after = fixes()
    assert not after["real-time priority"] and not after["locked memory"]


@pytest.mark.parametrize("frames", ["zeromq", "datagram"])
def test_it_flies_in_real_time_at_a_low_rate_over_ssh_and_as_the_service(desk, frames):
    options = "--rate 50 --duration 4 --set link.hold_s=10 --set link.answer_timeout_s=60"
    options += f" --set limits.miss_and_slip_fraction=inf --set link.frames={frames}"
    for run in (desk.fly(f"hil run --target {ADDRESS} --strict", options), desk.fly_service(options)):
        granted = run.summary["realtime"]["controller"]
        assert (granted["priority"], granted["memory_locked"], granted["refused"]) == (50, True, [])
        assert hil.replay(run.folder).matches


def test_the_service_is_back_after_a_reboot(desk):
    boot = desk.on_board("cat /proc/sys/kernel/random/boot_id")
    desk.on_board("sudo systemctl --no-block reboot")
    patiently(lambda: desk.board.run("cat /proc/sys/kernel/random/boot_id").stdout.strip() not in ("", boot))
    assert flew_as_here(desk.fly_service())


def test_a_killed_controller_is_restarted_and_takes_the_flight_over(desk):
    options = (
        "--mode lockstep --rate 100 --duration 100 --set limits.freezes=1 --set link.reconnect_timeout_s=120"
    )
    folder = desk.folder / f"run{desk.flights + 1}"
    with ThreadPoolExecutor() as pool:
        flight = pool.submit(desk.fly_service, options)
        patiently(lambda: recorded_bytes(folder))
        desk.on_board(f"kill -9 $(cat {INSTALLED}/service.pid)")
    assert flight.result().summary["sessions"] == 2 and hil.replay(folder).matches


def test_a_bundle_from_the_newest_python_with_a_numpy_law_flies_on_python_3_11(desk):
    law = (ROOT / "hil/commands/templates/python/law.py").read_text()
    law = law.replace("from fcs.laws", "import numpy, referencing\nfrom fcs.laws").replace(
        "return command", "return numpy.array(command)"
    )
    for folder in (desk.folder, Path()):  # referencing needs typing-extensions, but not on the newest Python
        (folder / "mine.py").write_text(law)
    line = "hil bundle --arch aarch64 --python 3.11 --law mine:Law --out newest.tar.gz"
    assert "add --require numpy" in desk.hil(line, status=2, program=[NEWEST], PYTHONPATH="")
    desk.hil(f"{line} --require numpy --require referencing", program=[NEWEST], PYTHONPATH="")
    desk.hil(f"hil deploy {ADDRESS} newest.tar.gz")
    assert flew_as_here(desk.fly_service(), law="mine:Law")
    assert flew_as_here(desk.fly(f"hil run --target {ADDRESS} --law dnn-kalman"), law="dnn-kalman")
    desk.hil(f"hil deploy {ADDRESS} --rollback")


@pytest.fixture(scope="module")
def bundles(desk):
    """One that is sound, and one that passes the installer's checks and then crashes."""
    desk.hil("hil bundle --arch aarch64 --python 3.11 --set controller.k_alpha=2.5 --out sound.tar.gz")
    sound, crashing = desk.folder / "sound.tar.gz", desk.folder / "crashing.tar.gz"
    return sound, altered(
        sound, crashing, "lib/fcs/loop/client.py", lambda text: text + "\nClient.run = None\n"
    )


def test_a_bad_release_is_turned_back(desk, bundles):
    working = desk.current()
    assert "did not stay up" in desk.hil(f"hil deploy {ADDRESS} {bundles[1]}", status=2)
    assert desk.current() == working and flew_as_here(desk.fly_service())


@pytest.mark.parametrize("moment", ["copying", "on trial", "reported"])
def test_a_power_cut_in_mid_deploy_leaves_a_release_that_flies(desk, bundles, moment):
    working, count = desk.current(), int(desk.on_board(f"ls {INSTALLED}/releases | wc -l"))
    waits = {
        "copying": f"until [ $(ls {INSTALLED}/releases | wc -l) -gt {count} ]; do sleep 0.1; done",
        "on trial": f"while readlink {INSTALLED}/current | grep -q {working}; do sleep 0.1; done; sync",
    }
    with ThreadPoolExecutor() as pool:
        deploy = pool.submit(desk.hil, f"hil deploy {ADDRESS} {bundles[moment == 'on trial']}", None)
        desk.on_board(waits[moment]) if moment in waits else deploy.result()
        desk.board.cut_power()
    desk.board.power_on()
    settings = {"controller.k_alpha": 2.5} if moment == "reported" else {}
    assert flew_as_here(desk.fly_service(), overrides=settings)
    assert (desk.current() == working) == (moment != "reported")


def test_a_rollback_still_works_and_nothing_is_left_over(desk):
    desk.hil(f"hil deploy {ADDRESS} --rollback")
    assert flew_as_here(desk.fly_service())
    assert len(desk.on_board(f"ls {INSTALLED}/releases").split()) == 2
