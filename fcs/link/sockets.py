"""Opens the ZeroMQ socket of either end, with bounded queues and CURVE where there are keys."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import zmq

from fcs.errors import InputError
from fcs.link import endpoints, keys, ports
from fcs.link.datagrams import DatagramWire

# libzmq disconnects a peer that sends a larger message part. Smaller oversized frames are only counted.
# libzmq has no limit on the number of parts: see docs/security.md.
HANG_UP_BYTES = 2**20
RECEIVE_QUEUE = 128
SEND_QUEUE = 2000
LINGER_MS = 200
DEAD_LINK_MS = 1000
REDIAL_MS = 500
# For this long, an unauthenticated peer can hold a connection and up to HANG_UP_BYTES of memory.
HANDSHAKE_MS = 5000


@dataclass(frozen=True)
class Link:
    wire: DatagramWire
    endpoint: str
    threads: set[int]  # libzmq's own, which need the tick thread's scheduling
    port: ports.Port | None = None  # the plant's, if frames are to be datagrams


@contextmanager
def listen(endpoint: str, key_folder: Path | None = None, *, datagrams: bool = False) -> Iterator[Link]:
    """Open the plant's end of the link."""
    endpoint = endpoints.checked(endpoint, secured=key_folder is not None)
    with ExitStack() as stack:
        socket, its_threads = _open(stack, zmq.ROUTER, endpoint)
        socket.router_mandatory = True
        if key_folder:
            _require_keys(stack, socket, key_folder)
        bound, beside = bind(stack, socket, endpoint), None
        if datagrams:
            beside = ports.Port(bound, any_port=endpoint.endswith((":*", ":0")))
            stack.callback(beside.close)
        yield Link(DatagramWire(socket), bound, its_threads, beside)


@contextmanager
def connect(endpoint: str, key_folder: Path | None = None, name: str = keys.CONTROLLER) -> Iterator[Link]:
    """Open the controller's end of the link. It keeps trying to connect, so the plant may start later."""
    endpoint = endpoints.checked(endpoint, secured=key_folder is not None)
    with ExitStack() as stack:
        socket, its_threads = _open(stack, zmq.DEALER, endpoint)
        socket.immediate = True  # queue nothing for a plant that is not there
        socket.reconnect_ivl = 10
        socket.connect_timeout = REDIAL_MS  # the kernel would back off further after each attempt
        if key_folder:
            socket.curve_publickey, socket.curve_secretkey = keys.own_pair(key_folder, name)
            socket.curve_serverkey = keys.plant_public(key_folder)
        try:
            socket.connect(endpoint)
        except zmq.ZMQError as error:
            raise InputError(f"endpoint {endpoint}: {os.strerror(error.errno or 0)}") from None
        yield Link(DatagramWire(socket), endpoint, its_threads)


def bind(stack: ExitStack, socket: zmq.Socket[bytes], endpoint: str) -> str:
    """Bind the socket and return the endpoint with its actual port. An ipc file is private to its owner."""
    path = endpoints.ipc_path(endpoint)
    if path:
        endpoints.refuse_taken(path)
    socket.ipv6 = "[" in endpoint or endpoint.startswith("tcp://*:")  # libzmq then takes IPv4 as well
    umask = os.umask(0o177)
    try:
        socket.bind(endpoint)
    except zmq.ZMQError as error:
        raise InputError(f"endpoint {endpoint}: {os.strerror(error.errno or 0)}") from None
    finally:
        os.umask(umask)
    if path:
        stack.callback(path.unlink, missing_ok=True)
    bound = socket.getsockopt_string(zmq.LAST_ENDPOINT)
    return endpoints.with_port_of(endpoint, bound) if "%" in endpoint else bound


def _open(stack: ExitStack, kind: int, endpoint: str) -> tuple[zmq.Socket[bytes], set[int]]:
    before = threads()
    socket = stack.enter_context(stack.enter_context(zmq.Context()).socket(kind))
    socket.linger = LINGER_MS
    socket.maxmsgsize = HANG_UP_BYTES
    socket.tcp_maxrt = DEAD_LINK_MS  # unlike a heartbeat, this spares a peer that a debugger has stopped
    socket.handshake_ivl = HANDSHAKE_MS
    socket.rcvhwm = RECEIVE_QUEUE
    socket.sndhwm = SEND_QUEUE
    socket.ipv6 = "[" in endpoint
    return socket, threads() - before


def threads() -> set[int]:
    """The ids of this process's threads."""
    return {int(task.name) for task in Path("/proc/self/task").iterdir()}


def _require_keys(stack: ExitStack, socket: zmq.Socket[bytes], folder: Path) -> None:
    from zmq.auth.thread import ThreadAuthenticator

    socket.curve_publickey, socket.curve_secretkey = keys.own_pair(folder, keys.PLANT)
    socket.curve_server = True
    allowed = keys.allow_list(folder)
    authenticator = ThreadAuthenticator(socket.context)
    authenticator.log.disabled = True  # strangers must not be able to fill the terminal
    authenticator.start()
    # Given the folder, pyzmq would read its name as a glob pattern.
    authenticator.configure_curve_callback("*", SimpleNamespace(callback=lambda domain, key: key in allowed))
    # Without an authenticator libzmq admits any key, so the socket closes first.
    stack.callback(authenticator.stop)
    stack.callback(socket.close)
