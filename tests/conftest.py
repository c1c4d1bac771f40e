import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import zmq
from hypothesis import settings

from tests.support.peers import Peer

ROOT = Path(__file__).parent.parent
MODULES = {"hil": "hil", "fcs": "fcs", "plant-server": "plant_server"}
REAL_TIME = {
    "bench",
    "client",
    "modes",
    "processes",
    "restarts",
    "datagrams",
    "scheduling",
    "soak",
    "target",
    "telemetry",
}
REAL_TIME |= {"live", "console", "branch", "tick_path", "controllers", "peers"}

os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle workers would spin on the other tests' cores
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Real-time flights claim the cores, so those tests run one at a time."""
    for item in items:
        if item.path.stem.removeprefix("test_") in REAL_TIME:
            item.add_marker(pytest.mark.xdist_group("real time"))


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())  # finding a law adds the working directory
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")]))


def command_line(program, *arguments):
    return [sys.executable, "-m", MODULES[program], *map(str, arguments)]


@pytest.fixture
def command():
    """Runs one of the three commands to its end: command("hil", "trim", "--json")."""

    def run(*arguments, **options):
        return subprocess.run(command_line(*arguments), capture_output=True, text=True, timeout=90, **options)

    return run


@pytest.fixture
def start():
    """Starts one of the three commands, and kills it after the test if it still runs."""
    with ExitStack() as stack:

        def popen(*arguments, **options):
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            process = stack.enter_context(subprocess.Popen(command_line(*arguments), **pipes | options))
            stack.callback(process.kill)
            return process

        yield popen


@pytest.fixture
def open_peer():
    """Opens plain ZeroMQ sockets, and closes them after the test: open_peer(zmq.SUB, rcvhwm=1)."""
    with zmq.Context() as context, ExitStack() as stack:

        def open_socket(kind, **options):
            socket = stack.enter_context(context.socket(kind))
            for name, value in options.items():
                setattr(socket, name, value)
            return Peer(socket)

        yield open_socket


@pytest.fixture
def dial(open_peer):
    """Connects a plain peer, by default in a controller's place."""

    def connect(endpoint, kind=zmq.DEALER, **options):
        peer = open_peer(kind, reconnect_ivl=10, **options)
        peer.socket.connect(endpoint)
        return peer

    return connect
