"""The example controllers, as real processes."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import msgpack
import pytest
import zmq

from tests.support.peers import read_until

FOLDER = Path(__file__).parents[2] / "tools" / "controllers"
ENDPOINT = "ipc://link"
UNHURRIED = '[realtime]\nwait = "sleep"\npin = false'  # polling is slow on a busy machine


@pytest.fixture(scope="module", params=["python", "c"])
def standalone(request, tmp_path_factory):
    if request.param == "python":
        return [sys.executable, FOLDER / "standalone.py"]
    program = tmp_path_factory.mktemp("c") / "standalone"
    for library in ("-lmsgpack-c", "-lmsgpackc"):  # renamed in version 6
        libraries = ["-o", program, "-lzmq", library, "-lsodium", "-lm"]
        probe = b"#include <zmq.h>\n#include <msgpack.h>\nint main(void) { return 0; }"
        if not subprocess.run(["cc", "-xc", "-", *libraries], input=probe, capture_output=True).returncode:
            subprocess.run(["cc", "-Wall", "-Wextra", FOLDER / "standalone.c", *libraries], check=True)
            return [program]
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return give_up("the C controller needs: apt install libzmq3-dev libmsgpack-dev libsodium-dev")


@contextmanager
def running(program, endpoint=ENDPOINT):
    with subprocess.Popen([*program, endpoint]) as process:
        try:
            yield process
        finally:
            process.kill()


def whole_manoeuvre(start):
    Path("scenario.toml").write_text(f"rate_hz = 50\n{UNHURRIED}")
    return start("plant-server", "scenario.toml", "--bind", ENDPOINT, "--mode", "lockstep", "--out", "run")


def passed(plant):
    output = plant.communicate(timeout=90)
    assert plant.returncode == 0, output
    summary = json.loads(Path("run/summary.json").read_text())
    assert (summary["verdict"], summary["ticks"]) == ("pass", 15_000)
    return summary


def test_a_standalone_controller_flies_the_manoeuvre(start, standalone):
    plant = whole_manoeuvre(start)
    with running(standalone) as controller:
        summary = passed(plant)
        assert controller.wait(10) == 0
    assert summary["law"].startswith("standalone-")
    assert not any(summary["dropped"]["plant"].values())


@pytest.mark.parametrize("standalone", ["c"], indirect=True)
@pytest.mark.parametrize("bind", [ENDPOINT, "tcp://127.0.0.1:*", "tcp://[::1]:*"])
def test_the_c_controller_speaks_datagrams(start, standalone, bind):
    Path("scenario.toml").write_text(f"rate_hz = 50\nlink.frames = 'datagram'\n{UNHURRIED}")
    plant = start("plant-server", "scenario.toml", "--bind", bind, "--mode", "lockstep", "--out", "run")
    with running(standalone, read_until(plant.stderr, "listening").split()[-1]):
        assert passed(plant)["frames"] == "datagram"


def test_the_example_law_flies_the_manoeuvre(start):
    plant = whole_manoeuvre(start)
    Path("fcs.toml").write_text(UNHURRIED)
    shutil.copy(FOLDER / "example_law.py", ".")
    controller = start(
        "fcs", "--connect", ENDPOINT, "--law", "example_law:StateFeedback", "--config", "fcs.toml"
    )
    assert passed(plant)["law"] == "example_law:StateFeedback"
    assert controller.wait(10) == 0


def test_a_standalone_controller_says_hello_again_after_silence(standalone):
    with zmq.Context() as context, context.socket(zmq.ROUTER) as plant, running(standalone) as controller:
        plant.rcvtimeo, plant.linger = 20_000, 0
        plant.bind(ENDPOINT)

        def receive(kind):
            for _ in range(100):
                peer, data = plant.recv_multipart()
                if isinstance(message := msgpack.unpackb(data), kind):
                    return peer, message
            return pytest.fail(f"no {kind.__name__} came")

        for session, tick, actuators in ((7, 0, [0.25, 0.125]), (8, 40, [0.5, 0.0625])):
            peer, hello = receive(dict)
            assert (hello["type"], hello["protocol"]) == ("hello", 1)
            welcome = {"type": "welcome", "protocol": 1, "session": session, "mode": "lockstep"}
            welcome |= {"rate_hz": 100, "delay_ticks": 1, "tick": tick, "actuators": actuators}
            welcome |= {"minimum": [0, -1], "maximum": [1, 1]}
            body = [tick, tick, 2047, [7820, 0, 85000, 0.03, *[0] * 7], [7821, 1, 0, 85001, 1, 0]]
            for message in (welcome, [1, session - 1, *body], [1, session, *body]):
                plant.send_multipart([peer, msgpack.packb(message)])
            assert receive(list)[1] == [2, session, tick, -1, pytest.approx(actuators)]
        plant.send_multipart([peer, msgpack.packb({"type": "end", "session": 8, "outcome": "failed"})])
        assert controller.wait(10) == 1
