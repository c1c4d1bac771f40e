"""Gives each session its datagram keys, and detects when its datagrams do not get through."""

import secrets
import time

from fcs.link.datagrams import KEY_BYTES, DatagramWire
from fcs.link.handshake import Datagrams
from fcs.link.ports import Port

BLOCKED_S = 1.5
UNHEARD_KNOCKS = 10  # a controller stops knocking once a frame has reached it


class Offers:
    def __init__(self, wire: DatagramWire, port: Port) -> None:
        self._wire, self._port = wire, port
        self._made_at = time.monotonic()

    def make(self, aes_gcm: bool) -> Datagrams:
        self._made_at = time.monotonic()
        keys = secrets.token_bytes(KEY_BYTES), secrets.token_bytes(KEY_BYTES)
        offer = Datagrams(self._port.number, *keys, aes_gcm and self._port.aes_gcm)
        self._wire.open(self._port.for_session(), offer.sensor_key, offer.command_key, offer.aes_gcm)
        return offer

    def blocked(self) -> str | None:
        """During a session, return why datagrams seem blocked, or None. A slow controller does not count."""
        if self._wire.frames or time.monotonic() - self._made_at < BLOCKED_S:
            return None
        remedy = (
            "let it through the firewall" if self._port.number else "share its folder and network namespace"
        )
        remedy += ', or use link.frames = "zeromq"'
        if self._wire.knocks > UNHEARD_KNOCKS:
            return f"nothing from {self._port.name} has reached the controller; {remedy}"
        if not self._wire.knocks:
            return f"nothing from the controller has reached {self._port.name}; {remedy}"
        return None
