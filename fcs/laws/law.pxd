from libc.stdint cimport int64_t

from fcs.types cimport MAX_SIGNALS, N_INPUTS, N_TELEMETRY, Sample


cdef class Law:
    cdef double dt
    cdef double engaged[N_INPUTS]
    cdef double minimum[N_INPUTS]
    cdef double maximum[N_INPUTS]
    cdef double telemetry[N_TELEMETRY]
    cdef int signal_count
    cdef double signals[MAX_SIGNALS]
    cdef public unsigned int needed  # bit i is set if the law cannot engage until state i has been measured
    cdef bint failed
    cdef readonly object error

    cdef declare(self, int signal_count)
    cdef fail(self, error)
    cdef void step(self, int64_t tick, const Sample* sample, double* command) noexcept nogil
    cdef void advance(self, const double* command) noexcept nogil
    cdef void coast(self, const double* command) noexcept nogil
