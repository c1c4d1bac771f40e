import socket

from fcs.link.zeromq import ZmqWire

KEY_BYTES: int

def has_aes_gcm() -> bool: ...

class DatagramWire(ZmqWire):
    knocks: int
    frames: int
    def open(self, datagrams: socket.socket, send_key: bytes, open_key: bytes, aes_gcm: bool) -> None: ...
    def close(self) -> None: ...
    def knock(self) -> None: ...
