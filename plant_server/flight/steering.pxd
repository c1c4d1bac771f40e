from libc.stdint cimport int64_t

from plant_server.world.channel cimport Channel
from plant_server.world.schedule cimport Schedule


cpdef enum Offer:
    SETTLED  # there is no offer, or it was accepted
    PENDING
    TOO_LATE

cdef class Steering:
    cdef readonly int64_t hold_at
    cdef int64_t orders, obeyed
    cdef int64_t offer, offer_tick
    cdef Schedule vehicle, sensors
    cdef Channel downlink, uplink
