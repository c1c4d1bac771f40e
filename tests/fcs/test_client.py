"""The controller against a plain plant."""

from unittest.mock import Mock

import msgpack
import pytest
import zmq
from tools.harness import FakeClock

from fcs.laws import catalogue
from fcs.link import handshake
from fcs.link.datagrams import DatagramWire
from fcs.link.sockets import Link
from fcs.loop.client import Client
from fcs.loop.pilot import Pilot
from fcs.loop.ticks import ControllerLoop
from tests.support.peers import MALFORMED_FRAMES, MALFORMED_MAPS, OVERSIZED, sensor_frame, welcome


class Hasty(FakeClock):
    def on_sleep(self, until_ns):
        self.now_ns = until_ns


@pytest.fixture
def plant(open_peer):
    peer = open_peer(zmq.ROUTER)
    peer.socket.bind("tcp://127.0.0.1:*")
    peer.endpoint = peer.socket.last_endpoint.decode()
    return peer


@pytest.fixture
def pair(open_peer, dial):
    """A plant and the controller's wire, between which a message arrives as it is sent."""
    plant = open_peer(zmq.DEALER)
    plant.socket.bind("inproc://link")
    return plant, DatagramWire(dial("inproc://link").socket)


def engage(plant, session=7):
    plant.expect("hello")
    plant.send(welcome(session))
    plant.send(sensor_frame(0, session))
    assert plant.expect("frame")[:4] == [2, session, 0, -1]


def end(plant, session=7, outcome="completed"):
    plant.send({"type": "end", "session": session, "outcome": outcome})
    return plant.expect("bye")["report"]


@pytest.mark.parametrize(
    ("mode", "delay", "answered"),
    [
        ("realtime", 1, [9]),
        ("realtime", 3, [7, 8, 9]),
        ("realtime", 20, range(10)),
        ("lockstep", 1, range(10)),
    ],
)
def test_after_a_stall_only_frames_too_old_to_be_on_time_are_skipped(pair, mode, delay, answered):
    plant, wire = pair
    session = handshake.decode(msgpack.packb(welcome(mode=mode, delay_ticks=delay)))
    loop = ControllerLoop(wire, Hasty())
    loop.engage(Pilot(catalogue.configure({}, "test").build(session), session), session)
    for tick in range(10):
        plant.send(sensor_frame(tick))
    loop.run(1)
    assert [plant.receive()[2:4] for _ in answered] == list(
        map(list, zip(answered, [-1, *answered], strict=False))
    )
    assert not plant.pending()
    assert wire.drops["late"] == 10 - len(answered)


def test_bad_messages_are_counted_and_change_no_command(start, plant):
    controller = start("fcs", "--connect", plant.endpoint, "--stay")
    engage(plant, session=6)
    plant.send(sensor_frame(1, session=6))
    expected = plant.expect("frame")[4]
    end(plant, session=6)

    engage(plant)
    malformed = [
        sensor_frame(10**9),
        welcome(8, rate_hz=0),
        welcome(8, delay_ticks=10**6),
        welcome(8, minimum=[2, 2]),
        {"type": "hello", "protocol": 1},
    ]
    for parts in [*MALFORMED_FRAMES, *MALFORMED_MAPS, OVERSIZED]:
        plant.send_raw(parts)
    ignored = [welcome(), {"type": "end", "session": 6, "outcome": "failed"}]
    for message in [*malformed, *ignored, sensor_frame(0), sensor_frame(1, session=6), sensor_frame(1)]:
        plant.send(message)
    assert plant.expect("frame")[1:5] == [7, 1, 0, expected]
    count = len(MALFORMED_FRAMES + MALFORMED_MAPS + malformed)
    dropped = {"malformed": count, "oversized": 1, "duplicate": 1, "stale_session": 1, "late": 0}
    assert end(plant)["dropped"] == dropped | {"unopened": 0, "replayed": 0}
    assert controller.poll() is None


def test_the_controller_dials_again_after_libzmq_hangs_up_on_a_huge_message(start, plant):
    controller = start("fcs", "--connect", plant.endpoint)
    engage(plant)
    first = plant.envelope
    plant.send_raw([bytes(2**21)])
    while plant.envelope == first:
        plant.expect("hello")
    engage(plant, session=8)
    end(plant, session=8)
    assert controller.wait(30) == 0


def test_a_version_mismatch_names_both_versions(start, plant):
    controller = start("fcs", "--connect", plant.endpoint)
    plant.expect("hello")
    plant.send({"type": "refused", "reason": "protocol", "protocol": 9})
    assert controller.wait(30) == 2
    assert "the plant speaks version 9, the controller version 1" in controller.stderr.read()


def test_a_map_of_another_version_does_not_end_a_live_session(pair):
    plant, wire = pair
    completed = {"type": "end", "session": 7, "outcome": "completed"}
    for message in (welcome(), sensor_frame(0), {"protocol": 9}, sensor_frame(1), completed):
        plant.send(message)
    client = Client(
        catalogue.configure({}, "test"), Link(wire, "inproc://link", set()), Hasty(), Mock(granted={}), print
    )
    client.run(1)
    assert (client.status, client.loop.answered, wire.drops["malformed"]) == (0, 2, 1)


def test_a_failed_flight_fails_the_controller(start, plant):
    controller = start("fcs", "--connect", plant.endpoint)
    engage(plant)
    end(plant, outcome="failed")
    assert controller.wait(30) == 1


def test_the_wait_for_a_plant_has_a_limit(command):
    result = command("fcs", "--connect=ipc://nobody", "--timeout=0.05")
    assert result.returncode == 1
    assert "no plant has served this controller for 0.05 s" in result.stderr
