"""Time and waiting. The loops see no other clock, so deadline logic can run on a fake one."""

from libc.stdint cimport int64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef extern from "<poll.h>" nogil:
    struct pollfd:
        int fd
        short events
        short revents
    enum: POLLIN
    int ppoll(pollfd* fds, unsigned long count, const timespec* timeout, const void* signals)

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef enum:
    LONGEST_SLEEP_NS = 50_000_000  # so that a loop soon sees that it was asked to stop


cdef class Clock:
    """The monotonic clock. Waking from sleep is slow, so waits can stay awake around an event."""

    def stay_awake(self, int64_t lead_ns, int64_t poll_ns):
        """Wake `lead_ns` before an event is due, and poll for a message for up to `poll_ns`."""
        self.lead_ns = lead_ns
        self.poll_ns = poll_ns

    cdef int64_t now(self) noexcept nogil:
        cdef timespec time
        clock_gettime(CLOCK_MONOTONIC, &time)
        return <int64_t>time.tv_sec * 1_000_000_000 + time.tv_nsec

    cdef void sleep(self, int fd, int64_t until) noexcept nogil:
        """May return early, and does when `fd` is readable."""
        cdef pollfd watched = pollfd(fd, POLLIN, 0)
        cdef timespec timeout = timespec(0, max(0, min(until - self.now(), LONGEST_SLEEP_NS)))
        ppoll(&watched, 1, &timeout, NULL)

    cdef void spin(self, int64_t until) noexcept nogil:
        while self.now() < until:
            pass

    cdef void expect(self, int fd, int64_t now, int64_t first, int64_t last, int64_t until) noexcept nogil:
        """One step of waiting, at most until `until`, for a message likely from `first` to `last`."""
        if not self.poll_ns or now >= last:
            self.sleep(fd, until)
        elif now < first:
            self.sleep(fd, min(first, until))
        else:
            sched_yield()  # the message comes through libzmq's I/O thread, which shares this core


cdef class FakeClock(Clock):
    """Time passes only in `on_sleep(fd, until_ns)`, which a subclass defines and which moves `now_ns`."""

    cdef public int64_t now_ns

    def stay_awake(self, lead_ns, poll_ns):
        pass

    cdef int64_t now(self) noexcept nogil:
        return self.now_ns

    cdef void sleep(self, int fd, int64_t until) noexcept nogil:
        with gil:
            self.on_sleep(fd, until)


def read_ns(Clock clock):
    return clock.now()
