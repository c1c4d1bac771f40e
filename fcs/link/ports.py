"""Opens the datagram socket beside a ZeroMQ endpoint: a Unix socket beside ipc, and UDP beside tcp."""

import os
import socket
from contextlib import ExitStack
from pathlib import Path

from fcs.errors import InputError
from fcs.link import endpoints

SUFFIX = ".frames"


def bind(stack: ExitStack, endpoint: str, *, any_port: bool) -> socket.socket:
    """The plant's end. UDP takes the number of the tcp port, unless that was left open too."""
    if path := endpoints.ipc_path(endpoint):
        path = Path(f"{path}{SUFFIX}")
        endpoints.checked(f"ipc://{path}", secured=False)
        endpoints.refuse_taken(path, socket.SOCK_DGRAM)
    try:
        family, address = _address(endpoint, 0 if any_port else None)
        datagrams = stack.enter_context(socket.socket(family, socket.SOCK_DGRAM))
        if path:
            path.unlink(missing_ok=True)
            os.fchmod(datagrams.fileno(), 0o600)  # on Linux the file takes this mode
        datagrams.bind(address)
    except OSError as error:
        raise InputError(f"endpoint {endpoint}: no datagram socket beside it: {error.strerror}") from None
    if path:
        stack.callback(path.unlink, missing_ok=True)
    return datagrams


def connect(endpoint: str, port: int) -> socket.socket:
    """The controller's end. Raises OSError."""
    family, address = _address(endpoint, port)
    with ExitStack() as stack:
        datagrams = stack.enter_context(socket.socket(family, socket.SOCK_DGRAM))
        datagrams.connect(address)
        if family == socket.AF_UNIX:
            datagrams.bind("")  # a name to answer to, which only the connected peer may use
        stack.pop_all()
    return datagrams


def port_of(datagrams: socket.socket) -> int:
    return 0 if datagrams.family == socket.AF_UNIX else int(datagrams.getsockname()[1])


def _address(endpoint: str, port: int | None) -> tuple[socket.AddressFamily, str | tuple[object, ...]]:
    if path := endpoints.ipc_path(endpoint):
        return socket.AF_UNIX, f"{path}{SUFFIX}"
    host, _, own_port = endpoint.removeprefix("tcp://").rpartition(":")
    family = socket.AF_INET6 if "[" in host else socket.AF_INET  # as libzmq is told
    found = socket.getaddrinfo(
        host.strip("[]"), own_port if port is None else port, family, socket.SOCK_DGRAM
    )
    return family, found[0][4]
