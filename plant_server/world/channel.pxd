from libc.stdint cimport int64_t

from fcs.types cimport Sample
from plant_server.world.schedule cimport Schedule


cdef struct Packet:
    int64_t sent  # the tick on which it was sent; -1 for none
    int64_t due
    bint stray  # a duplicate or reordered packet
    Sample load  # the payload; a command is carried in the first two states

cdef struct Tally:
    int64_t lost
    int64_t overtaken
    int64_t duplicated
    int64_t reordered

cdef class Channel:
    cdef Schedule faults
    cdef bint perfect
    cdef Packet* slots
    cdef int64_t size
    cdef readonly Tally tally

    cdef void send(self, int64_t tick, const Sample* load) noexcept nogil
    cdef void place(self, int64_t sent, int64_t due, bint stray, const Sample* load) noexcept nogil
    cdef const Packet* deliver(self, int64_t tick) noexcept nogil
    cdef void exchange(self, Channel amended, int64_t tick) noexcept nogil
