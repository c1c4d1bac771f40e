"""Datagram frames, against a controller of plain sockets and OpenSSL's cipher."""

import signal
import socket
import stat
import time
from contextlib import ExitStack
from pathlib import Path

import msgpack
import pytest
import zmq
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305

import hil
from fcs.link import keys
from fcs.link.datagrams import has_aes_gcm
from tests.support.flights import wait_for_rows
from tests.support.peers import (
    HELLO,
    LENIENT,
    PATIENCE_S,
    read_until,
    sensor_frame,
    settings,
    wait_until,
    welcome,
)
from tools import fuzz_frames

DATAGRAMS = {"link.frames": "datagram"}
UDP, UDP6, UNIX = "tcp://127.0.0.1:*", "tcp://[::1]:*", "ipc://link"


class Sealed:
    """One end of a UDP session."""

    def __init__(self, udp, send_key, open_key, aes_gcm=False):
        cipher = AESGCM if aes_gcm else ChaCha20Poly1305
        self.udp, self.sent, self.ciphers = udp, 0, [cipher(key) for key in (send_key, open_key)]
        udp.settimeout(PATIENCE_S)

    def seal(self, plain):
        self.sent += 1
        nonce = self.sent.to_bytes(12, "little")
        return nonce[:8] + self.ciphers[0].encrypt(nonce, plain, None)

    def send(self, frame):
        self.udp.send(sealed := self.seal(msgpack.packb(frame) if frame else b""))
        return sealed

    def receive(self):
        data, self.source = self.udp.recvfrom(4096)
        plain = self.ciphers[1].decrypt(data[:8] + bytes(4), data[8:], None)
        return msgpack.unpackb(plain) if plain else None

    def frame(self, tick):
        while (frame := self.receive()) is None or frame[2] != tick:
            pass
        return frame


@pytest.fixture
def udp():
    with ExitStack() as stack:
        yield lambda: stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))


@pytest.fixture
def session(start, dial, udp):
    """Starts a plant, and says hello."""

    def open_session(ticks, mode="lockstep", aes_gcm=False, **changes):
        options = settings(LENIENT | DATAGRAMS | {"duration_s": ticks / 1000} | changes)
        plant = start("plant-server", f"--bind={UDP}", f"--mode={mode}", "--out=run", *options)
        control = dial(read_until(plant.stderr, "listening").split()[-1])
        control.send(HELLO | {"datagrams": True} | ({"aes_gcm": True} if aes_gcm else {}))
        opened, own = control.expect("welcome"), udp()
        offer = opened["datagrams"]
        own.connect(("127.0.0.1", offer["port"]))
        assert offer["aes_gcm"] == (aes_gcm and has_aes_gcm())
        return plant, opened, Sealed(own, offer["command_key"], offer["sensor_key"], offer["aes_gcm"])

    return open_session


@pytest.mark.parametrize("endpoint", [UNIX, UDP, UDP6])
def test_lockstep_flies_the_trajectory_of_the_other_modes(endpoint):
    changes = LENIENT | DATAGRAMS | {"link.endpoint": endpoint}
    run = hil.run(mode="lockstep", duration_s=1, overrides=changes, out="run")
    assert run.passed and run.summary["frames"] == "datagram" and not list(Path().glob("link*"))
    assert (
        run.summary["trajectory_sha256"]
        == hil.run(mode="inprocess", duration_s=1).summary["trajectory_sha256"]
    )


@pytest.mark.parametrize("wait", ["auto", "economy"])
def test_real_time_flies_and_replays(wait):
    run = hil.run(duration_s=0.5, overrides=LENIENT | DATAGRAMS | {"realtime.wait": wait}, out="run")
    assert run.passed and hil.replay("run").matches
    assert wait == "auto" or len({side["cpu"] for side in run.summary["realtime"].values()}) == 1


@pytest.mark.parametrize("aes_gcm", [False, True])
def test_bad_datagrams_are_counted_and_move_nothing(session, udp, aes_gcm):
    plant, opened, link = session(3, aes_gcm=aes_gcm)
    stranger, hard_over = udp(), [2, opened["session"], 1, 0, [1.5, 0.3]]
    stranger.connect(link.udp.getpeername())
    link.send(None)
    first = link.send([2, link.frame(0)[1], 0, -1, opened["actuators"]])
    link.frame(1)
    sound, other_key = link.seal(msgpack.packb(hard_over)), Sealed(stranger, bytes(32), bytes(32))
    other_key.sent = 100
    unopened = [b"", sound[:20], sound[:-1], sound[:-1] + bytes([sound[-1] ^ 1]), msgpack.packb(hard_over)]
    for data in (*unopened, other_key.seal(msgpack.packb(hard_over)), first, bytes(20_000)):
        stranger.send(data)
    for tick in (1, 2):
        link.send([2, link.frame(tick)[1], tick, tick - 1, opened["actuators"]])
    assert plant.wait(PATIENCE_S) == 0
    run = hil.open_run("run")
    counted = run.summary["dropped"]["plant"]
    assert (counted["unopened"], counted["replayed"], counted["oversized"]) == (6, 1, 1)
    assert set(run["phi_answer"]) == {opened["actuators"][0]}
    stranger.setblocking(False)
    with pytest.raises(BlockingIOError):
        stranger.recv(1)


def test_in_real_time_a_frame_is_repeated_inside_its_period(session):
    plant, opened, link = session(20, "realtime", rate_hz=10, duration_s=0.4)
    link.send(None)
    for tick in range(4):
        assert link.frame(tick) == link.frame(tick)  # the first copy stands for one that was lost
        link.send([2, opened["session"], tick, tick - 1, opened["actuators"]])
    assert plant.wait(PATIENCE_S) == 0 and hil.open_run("run").summary["timing"]["missed_deadlines"] < 2


def test_a_flood_does_not_stall_the_ticks(session, udp):
    plant, opened, link = session(300, "realtime", **{"link.hold_s": 0.05, "link.on_silence": "continue"})
    link.send(None)
    link.send([2, link.frame(0)[1], 0, -1, opened["actuators"]])
    flood, give_up = udp(), time.monotonic() + PATIENCE_S
    while plant.poll() is None and time.monotonic() < give_up:
        for _ in range(1000):
            flood.sendto(b"\x09" * 200, link.udp.getpeername())
    summary = hil.open_run("run").summary
    assert summary["ticks"] == 300 and summary["dropped"]["plant"]["unopened"] > 300


@pytest.mark.parametrize(
    ("knocks", "cause"), [(0, "has reached UDP port"), (20, "has reached the controller")]
)
def test_a_blocked_port_is_named(session, knocks, cause):
    plant, opened, link = session(1000)
    for _ in range(knocks):
        link.send(None)
    assert plant.wait(PATIENCE_S) == 1
    (reason,) = hil.open_run("run").summary["reasons"]
    assert cause in reason and f"UDP port {opened['datagrams']['port']}" in reason


@pytest.mark.parametrize("bound", ["0.0.0.0", "[::]"])
def test_a_plant_on_every_address_answers_from_the_one_that_was_dialled(start, bound):
    keys.create(Path("keys"))
    options = ["--keys=keys", "--mode=lockstep", "--duration=0.05", *settings(LENIENT | DATAGRAMS)]
    plant = start("plant-server", f"--bind=tcp://{bound}:*", *options)
    port = read_until(plant.stderr, "listening").strip().rpartition(":")[2]
    start("fcs", f"--connect=tcp://127.0.0.2:{port}", "--keys=keys")
    assert plant.wait(PATIENCE_S) == 0


def test_a_hung_controller_does_not_lock_out_the_next(start):
    changes = DATAGRAMS | {"link.hold_s": 1, "link.reconnect_timeout_s": 60}
    plant = start("plant-server", f"--bind={UNIX}", "--out=run", *settings(changes))
    first = start("fcs", f"--connect={UNIX}")
    wait_for_rows("run")
    first.send_signal(signal.SIGSTOP)
    read_until(plant.stderr, "time is frozen")
    start("fcs", f"--connect={UNIX}")
    wait_until(lambda: hil.open_run("run")["session_start"].sum() > 1)


def test_repeats_are_not_held_against_a_slow_controller(session):
    plant, opened, link = session(2)
    link.send(None)
    for tick, copies in ((0, 2), (1, 1)):
        link.frame(tick)
        for _ in range(copies):
            link.send([2, opened["session"], tick, tick - 1, opened["actuators"]])
    assert plant.wait(PATIENCE_S) == 0
    run = hil.open_run("run")
    assert run.summary["dropped"]["plant"]["duplicate"] == 1 and len(run.events) == 1


def test_a_controller_without_datagrams_is_refused_and_the_unix_socket_is_private(start, dial):
    plant = start("plant-server", f"--bind={UNIX}", "--out=run", *settings(DATAGRAMS))
    control = dial(UNIX)
    control.send(HELLO)
    assert control.expect("refused")["reason"] == "datagrams"
    assert read_until(plant.stderr, "does not offer datagrams")
    assert stat.S_IMODE(Path("link.frames").stat().st_mode) == 0o600


def test_fcs_gives_a_repeated_frame_the_same_answer_without_stepping_again(start, open_peer, udp):
    plant, own, pair = open_peer(zmq.ROUTER), udp(), (b"s" * 32, b"c" * 32)
    own.bind(("127.0.0.1", 0))
    start("fcs", f"--connect=tcp://127.0.0.1:{plant.socket.bind_to_random_port('tcp://127.0.0.1')}")
    assert plant.expect("hello")["datagrams"] is True
    plant.send(
        welcome(datagrams={"port": own.getsockname()[1], "sensor_key": pair[0], "command_key": pair[1]})
    )
    link = Sealed(own, *pair)
    assert link.receive() is None
    own.connect(link.source)
    answers = []
    for tick in (0, 1, 1, 2):
        link.send(sensor_frame(tick))
        answers.append(link.frame(tick))
    assert answers[1] == answers[2] and [answer[3] for answer in answers] == [-1, 0, 0, 1]


def test_only_sound_datagrams_open():
    assert 400 < fuzz_frames.fuzz_datagrams(2000, 0) < 700
