from libc.stdint cimport int64_t

from fcs.laws.law cimport Law
from fcs.link.frames cimport MAX_SKIPS, CommandFrame, SensorFrame
from fcs.types cimport N_INPUTS, Sample


cdef class Pilot:
    cdef readonly Law law
    cdef readonly int64_t next_tick
    cdef int64_t previous, newest_sample
    cdef object tuner
    cdef list retune_schedule  # scheduled retunes, as (tick, settings) pairs
    cdef int64_t retune_at, next_fade_at
    cdef double handover, handover_s
    cdef double offset[N_INPUTS]
    cdef double command[N_INPUTS]
    cdef Sample sample
    cdef unsigned int seen  # the states that have been measured
    cdef int64_t history_ticks, skips
    cdef int64_t skipped[MAX_SKIPS][2]  # a ring of the latest runs of skipped frames

    cdef void answer(self, const SensorFrame* frame, CommandFrame* out) noexcept nogil
    cdef void retune_if_due(self) noexcept nogil
    cdef follow_retune_schedule(self)
    cdef retune(self, changes, source)
    cdef void report(self, bint rejected, CommandFrame* out) noexcept nogil
    cdef void take_in(self, const SensorFrame* frame) noexcept nogil
    cdef void extrapolate(self) noexcept nogil
