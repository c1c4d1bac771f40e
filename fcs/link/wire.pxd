from libc.stdint cimport int64_t


cdef enum:
    MAX_MESSAGE = 16384

cdef enum Received:
    NOTHING
    DROPPED
    MAP  # a handshake message
    FRAME  # anything else, yet to be decoded

cdef struct Peer:
    int size  # 0: nobody
    unsigned char id[256]

cdef struct Drops:
    int64_t late
    int64_t duplicate
    int64_t stale_session
    int64_t malformed
    int64_t oversized

cdef class Wire:
    cdef object socket
    cdef void* handle
    cdef int fd
    cdef bint routed
    cdef readonly Drops drops
    cdef Peer sender
    cdef int size
    cdef unsigned char data[MAX_MESSAGE]

    cdef Received receive(self) noexcept nogil
    cdef bint send(self, const Peer* to, const unsigned char* data, int size) noexcept nogil
    cdef bint has_more(self) noexcept nogil
