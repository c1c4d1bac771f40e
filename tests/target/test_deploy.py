import json
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path

import pytest

import hil
import tests.support.bundles
from hil.target import cross
from tests.support.own_laws import c_law
from tests.target.conftest import LINK_LOCAL_BOARD, UID, WORKSTATION

pytestmark = pytest.mark.slow

# What the unit asks of systemd, until standard input closes.
SUPERVISOR = """
root=.local/share/fahv-hil
(while [ ! -e stop ]; do INVOCATION_ID=1 /bin/sh $root/current/serve; sleep 0.5; done) >/dev/null 2>&1 &
read line; touch stop
while kill $(cat $root/service.pid) 2>/dev/null; do sleep 0.1; done
wait; rm stop
"""


@pytest.fixture
def altered(bundles):
    return partial(tests.support.bundles.altered, bundles(os.uname().machine), "altered.tar.gz")


def flown_gain(lab, out):
    lab.hil("run", "--target", lab.address, "--mode", "lockstep", "--duration", 0.5, "--out", out)
    return hil.open_run(out).events[0]["settings"]["k_velocity"]


@contextmanager
def service(lab):
    with lab.on_board(SUPERVISOR):
        lab.wait_for(lab.board_processes)
        yield


def fly_with_service(lab, keys, out, frames="zeromq"):
    link = ["--set", f"link.endpoint=tcp://{WORKSTATION}:5555", "--set", f"link.keys={keys}"]
    link += ["--set", f"link.frames={frames}"]
    lab.hil("run", "--external", "--mode", "lockstep", "--duration", 0.1, "--out", out, *link)
    return hil.open_run(out).events[0]["settings"]["k_velocity"]


def test_deploy_run_and_roll_back(deployed, altered):
    lab = deployed
    assert {path.lstat().st_uid for path in lab.installed.rglob("*")} == {UID}
    assert "no earlier release" in lab.hil("deploy", lab.address, "--rollback", status=2)
    assert flown_gain(lab, "first") == 3.125
    lab.hil("deploy", lab.address, altered("fcs.toml", lambda text: text.replace("3.125", "2.5")))
    assert flown_gain(lab, "second") == 2.5
    lab.hil("deploy", lab.address, "--rollback")
    assert flown_gain(lab, "third") == 3.125
    assert not lab.board_processes()


def test_deploy_builds_a_bundle_to_suit_the_target(lab, monkeypatch):
    wheels = [f"{name}=={version(name)}" for name in cross.DEPENDENCIES]
    subprocess.run([sys.executable, "-m", "pip", "download", "-q", "-d", "wheels", *wheels], check=True)
    monkeypatch.setenv("PIP_NO_INDEX", "1")  # the workstation's namespace reaches only the board
    monkeypatch.setenv("PIP_FIND_LINKS", str(Path("wheels").resolve()))
    Path("mine.toml").write_text("[controller]\nk_velocity = 2.25\n")
    lab.hil("deploy", lab.address, "--scenario", "mine.toml")
    assert flown_gain(lab, "run") == 2.25


def test_a_remote_flight_is_recorded_whole_and_replays(deployed):
    lenient = ["--set", "limits.miss_and_slip_fraction=inf", "--set", "link.hold_s=5"]
    deployed.hil(
        "run", "--target", deployed.address, "--duration", 2, "--law", "dnn", "--out", "run", *lenient
    )
    run = hil.open_run("run")
    assert run.summary["timing"]["execution_us"]["p50"] > 0
    assert "priority" in run.summary["realtime"]["controller"]["refused"]
    assert (
        json.loads(Path("run/target.json").read_text())["release"]
        == (deployed.installed / "current").resolve().name
    )
    assert hil.replay("run").matches


def test_a_flight_on_a_target_is_operated_live(deployed):
    script = f"""
import hil
lenient = {{"link.hold_s": 5}}
target = "{deployed.address}"
with hil.start(target=target, duration_s=2, paused=True, out="run", overrides=lenient) as flight:
    flight.step(300)
    assert flight.tune(k_velocity=4) == 300 and flight.status["settings"]["k_velocity"] == 4
    flight.resume()
    flight.inject(kind="standard_noise")
    flight.tune(k_altitude=0.5)
    flight.wait()
"""
    with deployed.start(sys.executable, "-c", script) as process:
        assert process.wait(60) == 0, process.communicate()
    replay = hil.replay("run")
    assert replay.matches and replay.law_rerun and hil.open_run("run").summary["changes"] == 3


def test_strict_refuses_a_target_without_privileges(deployed):
    assert "refused priority" in deployed.hil("run", "--target", deployed.address, "--strict", status=2)


@pytest.mark.parametrize(
    ("name", "change", "damaged", "cause"),
    [
        ("lib/fcs/cli.py", lambda text: text + "\n", True, "lib/fcs/cli.py does not match its checksum"),
        ("fcs.toml", lambda text: text.replace("k_velocity", "k_speed"), False, "k_speed: unknown key"),
        (
            "bundle.json",
            lambda text: re.sub('"arch": ".*"', '"arch": "riscv64"', text),
            False,
            "is for riscv64",
        ),
        ("lib/fcs/loop/client.py", lambda text: text + "\nClient.run = None\n", False, "did not stay up"),
    ],
)
def test_a_failed_deploy_leaves_the_working_version_running(
    deployed, altered, bundles, name, change, damaged, cause
):
    working = (deployed.installed / "current").resolve()
    with service(deployed):
        assert cause in deployed.hil("deploy", deployed.address, altered(name, change, damaged), status=2)
        assert list((deployed.installed / "releases").iterdir()) == [working]
        assert fly_with_service(deployed, bundles.keys, "run") == 3.125


def test_a_deploy_restarts_the_service_on_the_new_release(deployed, altered, bundles):
    with service(deployed):
        assert fly_with_service(deployed, bundles.keys, "before") == 3.125
        deployed.hil(
            "deploy", deployed.address, altered("fcs.toml", lambda text: text.replace("3.125", "2.5"))
        )
        assert fly_with_service(deployed, bundles.keys, "after") == 2.5


def test_the_service_takes_either_kind_of_frames_in_turn(deployed, bundles):
    with service(deployed):
        for number, frames in enumerate(["datagram", "zeromq", "datagram"]):
            assert fly_with_service(deployed, bundles.keys, f"run{number}", frames) == 3.125
            assert hil.open_run(f"run{number}").summary["frames"] == frames


@pytest.mark.parametrize("frames", ["zeromq", "datagram"])
def test_a_direct_cable_with_only_link_local_addresses(lab, bundles, frames):
    address = f"pilot@{LINK_LOCAL_BOARD}%cable"
    assert "[fe80::1%eth0]:5555" in lab.hil("deploy", address, bundles(os.uname().machine))
    flight = ["run", "--mode=lockstep", "--duration=0.1", f"--set=link.frames={frames}"]
    lab.hil(*flight, "--target", address)
    with service(lab):
        lab.hil(*flight, "--external", "--set=link.endpoint=tcp://*:5555", f"--set=link.keys={bundles.keys}")


def test_a_target_without_a_controller_or_an_account_is_named(lab):
    assert "nothing is deployed" in lab.hil("run", "--target", lab.address, status=2)
    assert "ssh-copy-id" in lab.hil("deploy", lab.address.replace("pilot", "stranger"), status=2)


def test_doctor_and_bench_measure_the_pair(deployed):
    report = json.loads(deployed.hil("doctor", "--target", deployed.address, "--duration", 0.2, "--json"))
    fixes = {finding["check"]: finding["fix"] for finding in report["findings"]}
    assert "rtprio" in fixes["real-time priority"]
    assert "TCP retransmission floor" in fixes
    bench = json.loads(
        deployed.hil("bench", "--target", deployed.address, "--rate", 100, "--duration", 1, "--json")
    )
    assert (bench["cases"][0]["case"]["transport"], bench["cases"][0]["ticks"]) == ("target", 100)


def test_a_deployed_c_law_flies_replays_and_has_its_margins_measured(lab, command):
    law = c_law("mine")
    command("hil", "bundle", "--arch", os.uname().machine, "--python=3.11", "--law", law, "--out=c.tar.gz")
    lab.hil("deploy", lab.address, "c.tar.gz")
    flight = ["run", "--target", lab.address, "--mode=lockstep", "--duration=1"]
    lab.hil(*flight, "--set=controller.k_altitude=0.3", "--out=run")
    here = hil.run(mode="inprocess", duration_s=1, law=law, overrides={"controller.k_altitude": 0.3})
    for key in ("trajectory_sha256", "law_sha256"):
        assert hil.open_run("run").summary[key] == here.summary[key]
    replay = hil.replay("run", law=law)
    assert replay.matches and replay.law_rerun
    assert "flies the file that was deployed" in lab.hil(*flight, "--law", law, status=2)
    measured = lab.hil("margins", "--target", lab.address, "--rate=100", "--json")
    assert json.loads(measured) == hil.margins(law=law, rate_hz=100).document()
