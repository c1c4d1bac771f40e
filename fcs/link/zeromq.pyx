"""Sends and receives on a pyzmq socket without the GIL, through the libzmq that pyzmq loaded."""

from libc.errno cimport EHOSTUNREACH, errno
from libc.string cimport memcmp
from posix.dlfcn cimport dlopen, dlsym

from fcs.link.frames cimport is_map
from fcs.link.wire cimport DROPPED, FRAME, MAP, MAX_MESSAGE, NOTHING, Received, Wire
from fcs.realtime.clock cimport POLLIN, pollfd

import os

import zmq
from zmq.backend.cython import _zmq

from fcs.errors import InputError
from fcs.link import tcp

cdef enum:
    ZMQ_DONTWAIT = 1
    ZMQ_SNDMORE = 2
    ZMQ_RCVMORE = 13

ctypedef int (*Transfer)(void* socket, const void* data, size_t size, int flags) noexcept nogil
ctypedef int (*GetOption)(void* socket, int option, void* value, size_t* size) noexcept nogil


cdef void* symbol(name) except NULL:
    # pyzmq ships no header and does not promise this route, so each step is checked.
    cdef void* library = dlopen(os.fsencode(_zmq.__file__), os.RTLD_NOW | os.RTLD_NOLOAD)
    cdef void* address = dlsym(library, name.encode()) if library else NULL
    if not address:
        raise InputError(f"pyzmq {zmq.__version__} does not expose {name}; install pyzmq from its wheel")
    return address


cdef Transfer zmq_send = <Transfer>symbol("zmq_send")
cdef Transfer zmq_recv = <Transfer>symbol("zmq_recv")
cdef GetOption zmq_getsockopt = <GetOption>symbol("zmq_getsockopt")


cdef class ZmqWire(Wire):
    """A ROUTER or DEALER socket, which carries both the handshake and the frames."""

    def __init__(self, socket):
        cdef size_t size = sizeof(int)
        cdef int fd
        self.socket = socket
        self.handle = <void*><size_t>socket.underlying
        self.routed = socket.type == zmq.ROUTER
        if zmq_getsockopt(self.handle, zmq.FD, &fd, &size) or fd != socket.FD:
            raise InputError(f"the libzmq found in pyzmq {zmq.__version__} does not own its sockets")
        self.watch.count, self.watch.fds[0] = 1, pollfd(fd, POLLIN, 0)

    cdef Received receive(self) noexcept nogil:
        if self.routed:
            self.sender.size = zmq_recv(self.handle, self.sender.id, sizeof(self.sender.id), ZMQ_DONTWAIT)
            if self.sender.size < 0:
                return NOTHING
        self.size = zmq_recv(self.handle, self.data, MAX_MESSAGE, ZMQ_DONTWAIT)
        if self.size < 0:
            return NOTHING
        self.from_peer = (
            self.sender.size == self.peer.size and memcmp(self.sender.id, self.peer.id, self.peer.size) == 0
        )
        if self.has_more():
            while self.has_more() and zmq_recv(self.handle, self.data, 0, ZMQ_DONTWAIT) >= 0:
                pass
            self.drops.malformed += 1
            return DROPPED
        if self.size > MAX_MESSAGE:  # zmq_recv truncates, and returns the full size
            self.drops.oversized += 1
            return DROPPED
        return MAP if is_map(self.data, self.size) else FRAME

    cdef bint has_more(self) noexcept nogil:
        cdef int more = 0
        cdef size_t size = sizeof(int)
        zmq_getsockopt(self.handle, ZMQ_RCVMORE, &more, &size)
        return more

    cdef bint send(self, const Identity* to, const unsigned char* data, int size) noexcept nogil:
        if self.routed and zmq_send(self.handle, to.id, to.size, ZMQ_DONTWAIT | ZMQ_SNDMORE) < 0:
            return errno != EHOSTUNREACH
        zmq_send(self.handle, data, size, ZMQ_DONTWAIT)
        return True

    cdef void send_frame(self, const unsigned char* data, int size) noexcept nogil:
        self.send(&self.peer, data, size)

    cdef bint tell_peer(self, const unsigned char* data, int size) noexcept nogil:
        return self.send(&self.peer, data, size)

    cdef void tell_sender(self, const unsigned char* data, int size) noexcept nogil:
        self.send(&self.sender, data, size)

    def adopt_sender(self):
        """From now on the peer is whoever sent the last handshake message."""
        self.peer = self.sender

    def redial(self):
        """Reconnect if disconnected, since libzmq never retries a peer that broke its protocol."""
        if not self.socket.events & zmq.POLLOUT:
            endpoint = self.socket.last_endpoint.decode()
            self.socket.disconnect(endpoint)
            self.socket.connect(endpoint)

    def shorten_retransmit_timeout(self):
        return tcp.shorten_retransmit_timeout(self.socket.last_endpoint.decode())
