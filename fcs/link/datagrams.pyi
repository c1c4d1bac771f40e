import socket

from fcs.link.zeromq import ZmqWire

KEY_BYTES: int

def load_cipher() -> None: ...

class DatagramWire(ZmqWire):
    knocks: int
    frames: int
    def open(self, datagrams: socket.socket, send_key: bytes, open_key: bytes) -> None: ...
    def close(self) -> None: ...
    def knock(self) -> None: ...
