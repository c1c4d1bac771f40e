from libc.stdint cimport int64_t


cdef extern from "<poll.h>" nogil:
    struct pollfd:
        int fd
        short events
        short revents
    enum: POLLIN

cdef struct PollSet:  # the descriptors that can end a sleep
    int count
    pollfd fds[2]

cdef class Clock:
    cdef readonly int64_t lead_ns, poll_ns, rest_ns
    cdef public int64_t yield_gap_ns  # the least time between two calls of sched_yield
    cdef bint shares_core
    cdef int64_t yielded_at, crowded_until, back_off_ns

    cdef int64_t now(self) noexcept nogil
    cdef void sleep(self, PollSet* watch, int64_t until) noexcept nogil
    cdef int64_t wake_time(self, int64_t done, int64_t due) noexcept nogil
    cdef bint spin(self, int64_t now, int64_t until) noexcept nogil
    cdef void yield_core(self, int64_t now) noexcept nogil
    cdef void expect(
        self, PollSet* watch, int64_t now, int64_t first, int64_t last, int64_t until
    ) noexcept nogil
