"""Sends and receives on a pyzmq socket without the GIL, through the libzmq that pyzmq loaded."""

cimport cython
from libc.errno cimport EHOSTUNREACH, errno
from libc.string cimport memcpy
from posix.dlfcn cimport dlopen, dlsym

from fcs.link.frames cimport is_map

import os

import zmq
from zmq.backend.cython import _zmq

from fcs.errors import InputError
from fcs.link import tcp

MAX_MESSAGE_BYTES = MAX_MESSAGE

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


@cython.final
cdef class Wire:
    """One end of the link: a ROUTER or DEALER socket, its last message and what it has dropped."""

    def __init__(self, socket):
        cdef size_t size = sizeof(int)
        self.socket = socket
        self.handle = <void*><size_t>socket.underlying
        self.routed = socket.type == zmq.ROUTER
        if zmq_getsockopt(self.handle, zmq.FD, &self.fd, &size) or self.fd != socket.FD:
            raise InputError(f"the libzmq found in pyzmq {zmq.__version__} does not own its sockets")

    cdef Received receive(self) noexcept nogil:
        """Never blocks. After NOTHING, and until the next call on the socket, `fd` signals arrivals."""
        if self.routed:
            self.sender.size = zmq_recv(self.handle, self.sender.id, sizeof(self.sender.id), ZMQ_DONTWAIT)
            if self.sender.size < 0:
                return NOTHING
        self.size = zmq_recv(self.handle, self.data, MAX_MESSAGE, ZMQ_DONTWAIT)
        if self.size < 0:
            return NOTHING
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

    cdef bint send(self, const Peer* to, const unsigned char* data, int size) noexcept nogil:
        """Never blocks: a full queue loses the message. False if the peer has disconnected."""
        if self.routed and zmq_send(self.handle, to.id, to.size, ZMQ_DONTWAIT | ZMQ_SNDMORE) < 0:
            return errno != EHOSTUNREACH
        zmq_send(self.handle, data, size, ZMQ_DONTWAIT)
        return True

    def post(self, bytes message, bytes to=b""):
        cdef Peer peer
        peer.size = min(len(to), <int>sizeof(peer.id))
        memcpy(peer.id, <const char*>to, peer.size)
        self.send(&peer, message, len(message))

    def redial(self):
        """If not connected, start afresh: libzmq gives up for good on a peer that broke its protocol."""
        if not self.socket.events & zmq.POLLOUT:
            endpoint = self.socket.last_endpoint.decode()
            self.socket.disconnect(endpoint)
            self.socket.connect(endpoint)

    def hasten_retransmission(self):
        return tcp.hasten_retransmission(self.socket.last_endpoint.decode())

    def last_message(self):
        return self.data[:self.size]

    def last_sender(self):
        return self.sender.id[:self.sender.size]

    def count_malformed(self):
        self.drops.malformed += 1
