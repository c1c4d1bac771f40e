from libc.stdint cimport int64_t


cdef enum:
    STEP_BITS = 7  # 128 buckets to an octave
    N_BUCKETS = 64 << STEP_BITS

cdef class Histogram:
    cdef int64_t counts[N_BUCKETS]
    cdef readonly int64_t total, largest_ns

    cdef void add(self, int64_t duration_ns) noexcept nogil
