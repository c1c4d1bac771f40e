"""Gives each session its datagram keys, and tells when its datagrams do not get through."""

import secrets
import socket
import time

from fcs.link import ports
from fcs.link.datagrams import KEY_BYTES, DatagramWire
from fcs.link.handshake import Datagrams

BLOCKED_S = 1.5
UNHEARD_KNOCKS = 10  # a controller stops knocking once a frame has reached it


class Offers:
    def __init__(self, wire: DatagramWire, datagrams: socket.socket) -> None:
        self._wire, self._datagrams = wire, datagrams
        self._unanswered_since: float | None = None

    def make(self) -> Datagrams:
        if self._unanswered_since is None or self._wire.frames:
            self._unanswered_since = time.monotonic()
        offer = Datagrams(ports.port_of(self._datagrams), *(secrets.token_bytes(KEY_BYTES) for _ in range(2)))
        self._wire.open(self._datagrams, offer.sensor_key, offer.command_key)
        return offer

    def blocked(self) -> str | None:
        """From any thread. A controller that has knocked and then takes its time is only slow."""
        since, port = self._unanswered_since, ports.port_of(self._datagrams)
        if since is None or self._wire.frames or time.monotonic() - since < BLOCKED_S:
            return None
        place = f"UDP port {port}" if port else str(self._datagrams.getsockname())
        remedy = 'let it through the firewall, or use link.frames = "zeromq"'
        if not self._wire.knocks:
            return f"nothing from the controller has reached {place}; {remedy}"
        return (
            f"nothing from {place} has reached the controller; {remedy}"
            if self._wire.knocks > UNHEARD_KNOCKS
            else None
        )
