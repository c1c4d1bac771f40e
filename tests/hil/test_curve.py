"""The secured link."""

import re
import socket
import stat
from contextlib import suppress
from pathlib import Path

import pytest
import zmq

import hil
from fcs.link import keys
from tests.support.peers import HELLO, LENIENT, PATIENCE_S, read_until, settings

REFUSALS = zmq.EVENT_HANDSHAKE_FAILED_AUTH | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL | zmq.EVENT_DISCONNECTED


def test_keys_are_private_and_never_overwritten(command):
    assert command("hil", "keys", umask=0).returncode == 0
    folder = Path("keys")
    modes = {str(path): stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))}
    files = ("plant.key", "plant.key_secret", "controller.key_secret", "controllers/controller.key")
    assert modes == {"keys": 0o700, "keys/controllers": 0o700} | {f"keys/{name}": 0o600 for name in files}
    plant = keys.own_pair(folder, "plant")
    with pytest.raises(hil.InputError, match="already exists"):
        keys.create(folder)
    keys.create(folder, "second")
    assert keys.own_pair(folder, "plant") == plant
    assert len(keys.allow_list(folder)) == 2


def test_a_secret_that_others_can_read_is_refused():
    keys.create(Path("keys"))
    Path("keys/controller.key_secret").chmod(0o644)
    with pytest.raises(hil.InputError, match="chmod 600"):
        hil.run(overrides={"link.keys": "keys"})


def test_the_bench_flies_with_keys():
    keys.create(Path("keys"))
    secured = LENIENT | {"link.keys": "keys", "link.endpoint": "tcp://127.0.0.1:*"}
    assert hil.run(mode="lockstep", duration_s=0.1, overrides=secured).passed


def test_a_peer_without_a_listed_key_gets_nothing_and_changes_nothing(start, open_peer):
    keys.create(Path("keys"))
    arguments = ["--keys=keys", "--mode=lockstep", "--duration=0.1", "--out=run", *settings(LENIENT)]
    plant = start("plant-server", "--bind=tcp://127.0.0.1:*", *arguments)
    endpoint = read_until(plant.stderr, "listening at").split()[-1]
    public, secret = zmq.curve_keypair()
    server = keys.plant_public(Path("keys"))
    unlisted = {"curve_publickey": public, "curve_secretkey": secret, "curve_serverkey": server}
    strangers = [open_peer(zmq.DEALER), open_peer(zmq.DEALER, **unlisted)]
    for stranger in strangers:
        with stranger.socket.get_monitor_socket(REFUSALS) as monitor:
            stranger.socket.connect(endpoint)
            stranger.socket.sndtimeo = 0
            with suppress(zmq.Again):  # it may have been turned away already
                stranger.send(HELLO)
            assert monitor.poll(PATIENCE_S * 1000)
            stranger.socket.disable_monitor()
    start("fcs", "--connect", endpoint, "--keys=keys")
    assert plant.wait(PATIENCE_S) == 0
    assert not any(stranger.pending() for stranger in strangers)
    summary = hil.open_run("run").summary
    assert summary["sessions"] == 1
    assert not any(summary["dropped"]["plant"].values())
    assert (
        summary["trajectory_sha256"] == hil.run(mode="inprocess", duration_s=0.1).summary["trajectory_sha256"]
    )


def test_a_key_folder_whose_name_looks_like_a_pattern_admits_its_controller():
    keys.create(Path("k[1]"))
    assert hil.run(mode="lockstep", duration_s=0.01, overrides=LENIENT | {"link.keys": "k[1]"}).passed


@pytest.mark.parametrize(
    ("name", "key", "cause"),
    [
        ("controllers/controller.key", "_" * 40, "40 Z85 characters"),
        ("plant.key_secret", "#" * 40, "40 Z85 characters"),
        ("plant.key", "\u00e9" * 20, "40 Z85 characters"),
        ("controller.key_secret", "0" * 40, "does not belong to its secret key"),
    ],
)
def test_a_damaged_key_is_named(command, name, key, cause):
    keys.create(Path("keys"))
    path = Path("keys", name)
    path.write_text(re.sub('public-key = ".*"', f'public-key = "{key}"', path.read_text()), encoding="utf-8")
    done = command("hil", "run", "--mode=lockstep", "--duration=0.01", "--set=link.keys=keys")
    assert (
        done.returncode == 2
        and name in done.stderr
        and cause in done.stderr
        and "Traceback" not in done.stderr
    )


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]"])
@pytest.mark.parametrize("frames", ["zeromq", "datagram"])
def test_a_plant_on_every_address_takes_ipv4_and_ipv6(start, host, frames):
    keys.create(Path("keys"))
    options = [
        "--keys=keys",
        "--mode=lockstep",
        "--duration=0.01",
        *settings(LENIENT | {"link.frames": frames}),
    ]
    plant = start("plant-server", "--bind=tcp://*:*", *options)
    port = read_until(plant.stderr, "listening").strip().rpartition(":")[2]
    start("fcs", f"--connect=tcp://{host}:{port}", "--keys=keys")
    assert plant.wait(PATIENCE_S) == 0


@pytest.mark.parametrize("peer", ["no key", "wrong key", "no handshake", "admitted"])
def test_only_an_admitted_peer_can_make_the_plant_hold_a_message_of_many_parts(start, dial, peer):
    def peak_mb():
        return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{plant.pid}/status").read_text())[1]) / 1024

    keys.create(folder := Path("keys"))
    plant = start("plant-server", "--bind=tcp://127.0.0.1:*", "--keys=keys")
    endpoint, parts, before = (
        read_until(plant.stderr, "listening").split()[-1],
        [bytes(2**20 - 64)] * 60,
        peak_mb(),
    )

    def curve(pair):
        return {
            "curve_publickey": pair[0],
            "curve_secretkey": pair[1],
            "curve_serverkey": keys.plant_public(folder),
        }

    admitted = dial(endpoint, **curve(keys.own_pair(folder, "controller")))
    if peer == "no handshake":
        greeting = b"\xff" + bytes(8) + b"\x7f\x03\x01" + b"CURVE".ljust(52, b"\0")
        with (
            socket.create_connection(("127.0.0.1", int(endpoint.rpartition(":")[2]))) as raw,
            pytest.raises(OSError),
        ):
            raw.sendall(greeting + b"".join(b"\x03" + len(part).to_bytes(8) + part for part in parts))
    elif peer == "admitted":
        admitted.send_raw(parts)
    else:
        stranger = dial(
            endpoint, immediate=False, **(curve(zmq.curve_keypair()) if peer == "wrong key" else {})
        )
        with stranger.socket.get_monitor_socket(REFUSALS) as monitor:
            stranger.send_raw(parts)
            monitor.poll(1000)
            stranger.socket.disable_monitor()
    admitted.send(HELLO)
    admitted.expect("welcome")
    assert (peak_mb() - before > 30) == (peer == "admitted")


def test_an_empty_secret_key_is_named():
    keys.create(Path("keys"))
    path = Path("keys/controller.key_secret")
    path.write_text(re.sub('secret-key = ".*"', 'secret-key = ""', path.read_text()))
    with pytest.raises(hil.InputError, match="40 Z85 characters"):
        keys.own_pair(Path("keys"), "controller")
