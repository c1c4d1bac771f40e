"""Which ZeroMQ endpoints are allowed, and with what protection."""

import errno
import ipaddress
import re
import socket
from pathlib import Path

from fcs.errors import InputError

MAX_IPC_PATH = 107  # sockaddr_un.sun_path, less its terminator


def checked(endpoint: str, *, secured: bool, remedy: str = "needs CURVE keys; see `hil keys`") -> str:
    """Validate `endpoint` and return it in libzmq's form. Beyond loopback it must be `secured`."""
    if path := ipc_path(endpoint):
        if str(path).startswith(("@", "*")):
            raise InputError(f"endpoint {endpoint}: name a file, whose mode keeps the link private")
        if len(bytes(path)) > MAX_IPC_PATH:
            raise InputError(f"endpoint {endpoint}: the path is longer than {MAX_IPC_PATH} bytes")
        return endpoint
    parts = re.fullmatch(r"tcp://(\[[0-9A-Fa-f:.]+(?:%[\w.-]+)?\]|[\w.*-]+):(\*|\d{1,5})", endpoint, re.ASCII)
    if not parts or (parts[2] != "*" and int(parts[2]) > 65535):
        raise InputError(f"endpoint {endpoint}: expected tcp://HOST:PORT or ipc://PATH")
    host = "127.0.0.1" if parts[1] == "localhost" else parts[1]
    if not secured and not _is_loopback(host):
        raise InputError(f"endpoint {endpoint}: an address beyond loopback {remedy}")
    return f"tcp://{host}:{parts[2]}"


def ipc_path(endpoint: str) -> Path | None:
    path = endpoint.removeprefix("ipc://")
    return Path(path) if path and path != endpoint else None


def tcp(address: str, port: object) -> str:
    return f"tcp://[{address}]:{port}" if ":" in address else f"tcp://{address}:{port}"


def with_port_of(endpoint: str, other: str) -> str:
    return f"{endpoint.rpartition(':')[0]}:{other.rpartition(':')[2]}"


def refuse_taken(path: Path, kind: int = socket.SOCK_STREAM) -> None:
    """Refuse an ipc path in use, since libzmq would delete any file or other plant's socket there."""
    if path.is_socket():
        with socket.socket(socket.AF_UNIX, kind) as probe:
            probe.setblocking(False)
            # Only ECONNREFUSED proves it dead: another user's socket gives EACCES, and a busy one EAGAIN.
            if probe.connect_ex(str(path)) != errno.ECONNREFUSED:
                raise InputError(f"endpoint ipc://{path}: another process is listening there")
    elif path.exists() or path.is_symlink():
        raise InputError(f"endpoint ipc://{path}: a file that is not a socket already exists there")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
