"""Opens the datagram socket beside a ZeroMQ endpoint: a Unix socket beside ipc, and UDP beside tcp."""

import os
import socket
from contextlib import ExitStack
from pathlib import Path

from fcs.errors import InputError
from fcs.link import endpoints
from fcs.link.datagrams import has_aes_gcm

SUFFIX = ".frames"
IP_PKTINFO = 8  # from linux/in.h


class Port:
    """The plant's datagram socket. UDP uses the tcp port's number, or any port if `any_port` is set."""

    def __init__(self, endpoint: str, *, any_port: bool) -> None:
        self._endpoint, self._any_port = endpoint, any_port
        self._held = ExitStack()
        self._path = Path(f"{path}{SUFFIX}") if (path := endpoints.ipc_path(endpoint)) else None
        if self._path:
            endpoints.checked(f"ipc://{self._path}", secured=False)
            endpoints.refuse_taken(self._path, socket.SOCK_DGRAM)
        self.aes_gcm = not self._path and has_aes_gcm()
        self._socket = self._bind()
        self.number = 0 if self._path else int(self._socket.getsockname()[1])
        self.name = str(self._path or f"UDP port {self.number}")

    def for_session(self) -> socket.socket:
        """Return a session's socket. A Unix socket is replaced, since data that a hung controller left unread
        still fills its buffer."""
        if self._path:
            self.close()
            self._socket = self._bind()
        return self._socket

    def close(self) -> None:
        self._held.close()

    def _bind(self) -> socket.socket:
        try:
            family, address = _address(self._endpoint, 0 if self._any_port else None)
            datagrams = self._held.enter_context(socket.socket(family, socket.SOCK_DGRAM))
            if self._path:
                self._path.unlink(missing_ok=True)
                os.fchmod(datagrams.fileno(), 0o600)  # on Linux the file takes this mode
                self._held.callback(self._path.unlink, missing_ok=True)
            elif address[0] == "::":  # bound to all addresses, it must reply from the one dialled
                datagrams.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_RECVPKTINFO, 1)
                datagrams.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)  # as libzmq does
            elif address[0] == "0.0.0.0":
                datagrams.setsockopt(socket.IPPROTO_IP, IP_PKTINFO, 1)
            datagrams.bind(address)
        except OSError as error:
            self.close()
            raise InputError(
                f"endpoint {self._endpoint}: cannot open its datagram socket: {error.strerror}"
            ) from None
        return datagrams


def offer(endpoint: str) -> dict[str, bool]:
    """Return the hello fields that say which datagrams this controller supports. UDP needs libsodium."""
    try:
        return {"aes_gcm": not endpoints.ipc_path(endpoint) and has_aes_gcm(), "datagrams": True}
    except InputError:
        return {}


def connect(endpoint: str, port: int) -> socket.socket:
    """Open the controller's datagram socket. Raises OSError."""
    family, address = _address(endpoint, port)
    with ExitStack() as stack:
        datagrams = stack.enter_context(socket.socket(family, socket.SOCK_DGRAM))
        datagrams.connect(address)
        if family == socket.AF_UNIX:
            datagrams.bind("")  # autobind a reply address, which only the connected peer may use
        stack.pop_all()
    return datagrams


def _address(endpoint: str, port: int | None) -> tuple[socket.AddressFamily, str | tuple[object, ...]]:
    if path := endpoints.ipc_path(endpoint):
        return socket.AF_UNIX, f"{path}{SUFFIX}"
    host, _, own_port = endpoint.removeprefix("tcp://").rpartition(":")
    family = socket.AF_INET6 if "[" in host else socket.AF_INET  # the same choice as for libzmq
    found = socket.getaddrinfo(
        host.strip("[]"), own_port if port is None else port, family, socket.SOCK_DGRAM
    )
    return family, found[0][4]
