"""Makes TCP recover from a lost packet well within the hold time. libzmq has no option for it."""

import os
import socket
from contextlib import suppress
from pathlib import Path

# From linux/tcp.h. The last two need Linux 6.15.
TCP_THIN_LINEAR_TIMEOUTS, TCP_RTO_MIN_US, TCP_DELACK_MAX_US = 16, 45, 46
# The kernel's minimum is two kernel ticks, which last up to 10 ms each. Its default is 200 ms.
FLOORS_US = (5_000, 10_000, 20_000)


def shorten_retransmit_timeout(endpoint: str) -> int | None:
    """Tune our connections on the port of `endpoint`. Returns the retransmission floor granted, in us."""
    granted = None
    for descriptor in Path("/proc/self/fd").iterdir() if endpoint.startswith("tcp://") else ():
        with suppress(OSError):  # closed meanwhile, not a socket, or not connected
            if descriptor.readlink().name.startswith("socket:"):
                with socket.socket(fileno=os.dup(int(descriptor.name))) as connection:
                    if _is_on_port(connection, int(endpoint.rpartition(":")[2])):
                        granted = _tune(connection)
    return granted


def _is_on_port(connection: socket.socket, port: int) -> bool:
    is_tcp = connection.proto == socket.IPPROTO_TCP
    return is_tcp and port in (connection.getsockname()[1], connection.getpeername()[1])


def _tune(connection: socket.socket) -> int | None:
    connection.setsockopt(socket.IPPROTO_TCP, TCP_THIN_LINEAR_TIMEOUTS, 1)
    for floor_us in FLOORS_US:
        with suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, TCP_RTO_MIN_US, floor_us)
            connection.setsockopt(socket.IPPROTO_TCP, TCP_DELACK_MAX_US, floor_us)
            return connection.getsockopt(socket.IPPROTO_TCP, TCP_RTO_MIN_US)  # in whole kernel ticks
    return None
