from libc.stdint cimport int64_t, uint64_t


cpdef enum Effect:
    # On a direction of the link
    LOSE
    DELAY
    JITTER
    DUPLICATE
    REORDER
    # On a sensor
    NOISE
    BIAS
    DRIFT
    QUANTISE
    SAMPLE
    DROPOUT
    REPLACE
    COUPLE
    LAG
    # On the vehicle
    COMMAND
    HARDOVER
    WEAKEN
    SLOW
    GUST
    TURBULENCE
    COEFFICIENT
    BURN
    GAIN
    SINE
    STEPS
    TABLE

cdef struct Stimulus:
    Effect effect
    int channel  # which sensor, actuator, axis or term
    int64_t start
    int64_t end  # the first tick without it
    uint64_t stream
    double a
    double b
    double memory
    const char* table  # of doubles

cdef class Schedule:
    cdef list described  # owns the tables
    cdef Stimulus* stimuli
    cdef int* origins  # each stimulus's index in the schedule that this one amends, or -1
    cdef int count
    cdef Stimulus** active
    cdef int active_count
    cdef int64_t next_edge

    cdef bint move_to(self, int64_t tick) noexcept nogil
    cdef void exchange(self, Schedule amended) noexcept nogil
