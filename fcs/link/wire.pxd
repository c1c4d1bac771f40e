from libc.stdint cimport int64_t

from fcs.realtime.clock cimport PollSet


cdef enum:
    MAX_MESSAGE = 16384

cdef enum Received:
    NOTHING
    IGNORED  # needs no action; if it was dropped, its sender cannot be told why
    DROPPED  # dropped and counted
    MAP  # a handshake message
    FRAME  # anything else, yet to be decoded

cdef struct Drops:
    int64_t late
    int64_t duplicate
    int64_t stale_session
    int64_t malformed
    int64_t oversized
    int64_t unopened
    int64_t replayed

cdef class Wire:
    cdef PollSet watch
    cdef readonly Drops drops
    cdef bint can_lose, often_loses  # whether frames can be, or often are, lost without notice
    # The last message:
    cdef bint from_peer
    cdef int size
    cdef unsigned char data[MAX_MESSAGE]

    cdef Received receive(self) noexcept nogil
    cdef void send_frame(self, const unsigned char* data, int size) noexcept nogil
    cdef void repeat_frame(self) noexcept nogil
    cdef bint tell_peer(self, const unsigned char* data, int size) noexcept nogil
    cdef void tell_sender(self, const unsigned char* data, int size) noexcept nogil
