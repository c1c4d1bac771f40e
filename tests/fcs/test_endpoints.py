import socket
import stat
from pathlib import Path

import pytest

from fcs.errors import InputError
from fcs.link import endpoints, sockets


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "192.0.2.1", "eth0", "127.0.0.1.example"])
def test_beyond_loopback_needs_keys(host):
    endpoint = f"tcp://{host}:5555"
    assert endpoints.checked(endpoint, secured=True) == endpoint
    with pytest.raises(InputError, match="beyond loopback needs CURVE keys"):
        endpoints.checked(endpoint, secured=False)


def test_loopback_needs_none():
    for endpoint in ("tcp://127.0.0.1:1", "tcp://127.8.0.1:*", "tcp://[::1]:65535", "ipc://link"):
        assert endpoints.checked(endpoint, secured=False) == endpoint
    assert endpoints.checked("tcp://localhost:1", secured=False) == "tcp://127.0.0.1:1"


@pytest.mark.parametrize(
    "endpoint",
    ["", "ipc://", "ipc://@abstract", "ipc://*", "ipc://" + "x" * 108, "udp://127.0.0.1:1"]
    + [f"tcp://127.0.0.1{rest}" for rest in ("", ":65536", ":1;192.0.2.1:1")],
)
def test_other_endpoints_are_refused_even_with_keys(endpoint):
    with pytest.raises(InputError, match="endpoint"):
        endpoints.checked(endpoint, secured=True)


def refused(endpoint, why):
    with pytest.raises(InputError, match=why), sockets.listen(endpoint):
        pass


def test_an_ipc_socket_is_private_exclusive_and_removed():
    with sockets.listen("ipc://link"):
        before = Path("link").stat()
        assert stat.S_IMODE(before.st_mode) == 0o600
        refused("ipc://link", "another process is listening")
        assert Path("link").stat().st_ino == before.st_ino
    assert not Path("link").exists()


def test_a_taken_port_is_refused():
    with sockets.listen("tcp://127.0.0.1:*") as link:
        refused(link.endpoint, "already in use")


def test_a_file_at_an_ipc_path_is_left_alone():
    Path("notes").write_text("mine")
    refused("ipc://notes", "not a socket")
    assert Path("notes").read_text() == "mine"


def test_a_live_socket_that_takes_no_call_is_left_alone():
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other:
        other.bind("link")
        refused("ipc://link", "another process")


def test_the_socket_of_a_dead_plant_is_replaced():
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind("link")
    with sockets.listen("ipc://link") as link:
        assert link.endpoint == "ipc://link"
