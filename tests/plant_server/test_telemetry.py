import math

import msgpack
import pytest
import zmq

import hil
from tests.support.peers import LENIENT, read_until, settings

WATCHED = {"telemetry.endpoint": "ipc://view"}


def test_a_subscriber_gets_flat_maps_of_the_recorded_values(start, dial):
    subscriber = dial("ipc://view", zmq.SUB, subscribe=b"")
    plant = start("plant-server", "--bind=ipc://link", "--out=run", *settings(LENIENT | WATCHED))
    start("fcs", "--connect=ipc://link")
    read_until(plant.stderr, "telemetry at ipc://view")
    messages = [subscriber.receive() for _ in range(5)]
    plant.terminate()
    plant.wait(30)
    run = hil.open_run("run")
    assert subscriber.envelope == []
    assert [message["tick"] - messages[0]["tick"] for message in messages] == [0, 10, 20, 30, 40]
    for message in messages:
        assert message.pop("timestamp") == message["tick"] / 1000
        assert {"altitude_ft", "phi_cmd", "missed"} < message.keys()
        assert message == {name: run[name][message["tick"]] for name in message}


@pytest.mark.parametrize("rate_hz", [400, 30, 1000, 0.5])
def test_the_rate_is_the_one_asked_for(monkeypatch, rate_hz):
    sent = []
    monkeypatch.setattr(zmq.Socket, "send", lambda socket, data: sent.append(msgpack.unpackb(data)["tick"]))
    hil.run(mode="inprocess", duration_s=4, overrides=WATCHED | {"telemetry.rate_hz": rate_hz})
    assert sent == [math.ceil(n * 1000 / rate_hz) for n in range(int(4 * rate_hz))]


@pytest.mark.parametrize("subscribed", [False, True], ids=["absent", "never-reading"])
def test_no_subscriber_holds_up_or_changes_a_flight(dial, subscribed):
    if subscribed:
        dial("ipc://view", zmq.SUB, subscribe=b"", rcvhwm=1)
    watched = hil.run(mode="inprocess", duration_s=10, overrides=WATCHED | {"telemetry.rate_hz": 1000})
    assert watched.summary == hil.run(mode="inprocess", duration_s=10).summary
