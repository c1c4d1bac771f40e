"""The secured link."""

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
