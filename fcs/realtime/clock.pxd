from libc.stdint cimport int64_t


cdef class Clock:
    cdef readonly int64_t lead_ns
    cdef readonly int64_t poll_ns

    cdef int64_t now(self) noexcept nogil
    cdef void sleep(self, int fd, int64_t until) noexcept nogil
    cdef void spin(self, int64_t until) noexcept nogil
    cdef void expect(self, int fd, int64_t now, int64_t first, int64_t last, int64_t until) noexcept nogil
