"""How `hil run` starts, shares the machine and ends."""

import ctypes
import os
import resource
import select
import shlex
import signal
import stat
import tempfile
from pathlib import Path

import pytest

import hil
from tests.support.flights import wait_for_rows
from tests.support.peers import HELLO, LENIENT, PATIENCE_S, read_until, settings

PR_SET_SECUREBITS, SECBIT_NOROOT = 28, 1
PIDFD_SEND_SIGNAL, PIDFD_OPEN = 424, 434  # a Python that was built on an old system lacks their wrappers


def system_call(*arguments):
    result = ctypes.CDLL(None).syscall(*arguments)
    assert result >= 0
    return result


@pytest.fixture
def temporary():
    """Short enough for a socket's path, unlike pytest's own."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.fixture
def flying(start, temporary):
    """A `hil run` in mid-flight, and process descriptors of its plant and its controller."""
    environment = os.environ | {"TMPDIR": str(temporary)}
    bench = start("hil", "run", "--out=run", "--rate=200", *settings(LENIENT), env=environment)
    wait_for_rows("run")
    pids = Path(f"/proc/{bench.pid}/task/{bench.pid}/children").read_text().split()
    plant, controller = (system_call(PIDFD_OPEN, int(pid), 0) for pid in pids)
    yield bench, plant, controller
    os.close(plant)
    os.close(controller)


def has_ended(process, wait_s):
    return bool(select.select([process], [], [], wait_s)[0])


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_bench(flying, temporary, number):
    bench, *children = flying
    assert list(temporary.iterdir())
    bench.send_signal(number)
    killed = number == signal.SIGKILL
    assert bench.wait(PATIENCE_S) == (-number if killed else 1)
    assert all(has_ended(child, PATIENCE_S * killed) for child in children)
    run = hil.open_run("run")
    assert not run.summary["complete"]
    assert run.summary["reasons"][0].startswith("interrupted at")
    assert len(run.rows) == run.summary["ticks"]
    assert "Traceback" not in bench.stderr.read()
    assert not list(temporary.iterdir())


def test_a_killed_plant_leaves_a_readable_record_marked_incomplete(flying):
    bench, plant, controller = flying
    system_call(PIDFD_SEND_SIGNAL, plant, signal.SIGKILL, None, 0)
    assert bench.wait(PATIENCE_S) == 1
    assert has_ended(controller, 0)
    assert "incomplete" in bench.stdout.read()
    run = hil.open_run("run")
    assert not run.summary["complete"]
    replay = hil.replay("run")
    assert (replay.difference, replay.ticks) == (None, len(run.rows))


def test_a_later_run_removes_the_folder_of_one_that_was_killed_whole_and_no_other(
    flying, temporary, monkeypatch
):
    bench, *children = flying
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    (private,) = temporary.iterdir()
    hil.run(mode="lockstep", duration_s=0.01)
    assert private.exists()
    bench.send_signal(signal.SIGSTOP)
    for child in children:
        system_call(PIDFD_SEND_SIGNAL, child, signal.SIGKILL, None, 0)
    bench.kill()
    bench.wait(PATIENCE_S)
    hil.run(mode="lockstep", duration_s=0.01)
    assert not private.exists()


def test_a_long_temporary_path_does_not_block_the_link(command):
    (long := Path("t" * 130).absolute()).mkdir()
    done = command("hil", "run", "--mode=lockstep", "--duration=0.01", env=os.environ | {"TMPDIR": str(long)})
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("key", ["plant_cpu", "controller_cpu"])
def test_a_strict_refusal_leaves_no_folder(command, key):
    done = command("hil", "run", "--strict", "--mode=lockstep", f"--set=realtime.{key}=8191", "--out=new/run")
    assert done.returncode == 2 and "this machine refused pin" in done.stderr
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    ("arguments", "module"),
    [("hil trim", "typer"), ("hil trim", "numpy"), ("fcs --probe", "zmq"), ("plant-server --help", "numpy")],
)
def test_ctrl_c_during_the_imports_gives_no_traceback(command, arguments, module):
    """The stand-in fails as an interrupted extension module does."""
    Path(f"{module}.py").write_text(
        "import signal\ntry: signal.raise_signal(signal.SIGINT)\nexcept BaseException: raise ImportError"
    )
    done = command(*arguments.split())
    assert (done.returncode, done.stderr) == (130, "")


def test_two_runs_at_once_do_not_collide(start):
    benches = [start("hil", "run", "--duration=1", "--rate=200", *settings(LENIENT)) for _ in range(2)]
    assert [bench.wait(60) for bench in benches] == [0, 0]
    assert [len(hil.open_run(folder).rows) for folder in Path("runs").iterdir()] == [200, 200]


@pytest.mark.parametrize("mode", ["inprocess", "lockstep"])
def test_no_run_overwrites_another(mode):
    hil.run(mode="inprocess", duration_s=0.1, out="run")
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    with pytest.raises(hil.InputError, match="never overwrites"):
        hil.run(mode=mode, duration_s=0.2, out="run")
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == before


def test_lockstep_waits_for_an_external_controller_at_a_breakpoint(start, dial):
    bench = start("hil", "run", "--external", "--mode=lockstep", "--duration=0.05", "--out=run")
    words = shlex.split(read_until(bench.stderr, "start a controller").partition("example:")[2])
    endpoint = words[words.index("--connect") + 1]
    link = Path(endpoint.removeprefix("ipc://"))
    assert [stat.S_IMODE(path.stat().st_mode) for path in (link, link.parent)] == [0o600, 0o700]
    peer = dial(endpoint)
    peer.send(HELLO)
    session = peer.expect("welcome")
    assert peer.expect("frame")[2] == 0
    for _ in range(10):  # a quarter of a second each: longer than the usual wait for an answer
        assert peer.receive() == {"type": "ping"}
    peer.send([2, session["session"], 0, -1, session["actuators"]])
    assert peer.hold_trim(session)["outcome"] == "completed"
    assert bench.wait(PATIENCE_S) == 0
    assert hil.open_run("run").summary["sessions"] == 1
    assert not link.parent.exists()


def drop_privileges():
    """Root keeps its files, but has no capability after exec. Other users have none to lose."""
    if os.geteuid() == 0:
        assert ctypes.CDLL(None).prctl(PR_SET_SECUREBITS, SECBIT_NOROOT, 0, 0, 0) == 0
    resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))
    resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))


def test_it_flies_without_privileges(command):
    arguments = ["--duration=0.2", "--out=run", *settings(LENIENT)]
    result = command("hil", "run", *arguments, preexec_fn=drop_privileges)
    assert result.returncode == 0, result.stderr
    granted = hil.open_run("run").summary["realtime"]["plant"]
    assert not granted["priority"]
    assert granted["refused"]


@pytest.mark.parametrize("mode", ["inprocess", "lockstep"])
def test_ctrl_c_ends_a_flight_whose_law_never_returns(start, mode):
    Path("stuck.py").write_text(
        "import threading\n"
        "class Law:\n"
        "    def __init__(self, session): self.trim = session.actuators\n"
        "    def step(self, measurement, reference):\n"
        "        if measurement.tick == 30:\n"
        "            print('stuck', flush=True)\n"
        "            threading.Event().wait()\n"
        "        return self.trim\n"
    )
    bench = start("hil", "run", f"--mode={mode}", "--law=stuck:Law", "--out=run", *settings(LENIENT))
    read_until(bench.stdout, "stuck")
    bench.send_signal(signal.SIGINT)
    assert bench.wait(PATIENCE_S) == 1
    run = hil.open_run("run")
    assert (run.summary["reasons"], len(run.rows)) == (["interrupted at 0.03 s"], 30)
