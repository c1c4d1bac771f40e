"""Time and waiting. The loops see no other clock, so deadline logic can run on a fake one."""

from libc.stdint cimport int64_t
from posix.time cimport CLOCK_MONOTONIC, clock_gettime, timespec


cdef extern from "<time.h>":  # Cython's posix.time leaves it to Python.h, whose stable ABI dropped it in 3.13
    pass

cdef extern from "<poll.h>" nogil:
    int ppoll(pollfd* fds, unsigned long count, const timespec* timeout, const void* signals)

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef enum:
    LONGEST_SLEEP_NS = 50_000_000  # so that a loop soon sees that it was asked to stop
    WAKING_NS = 40_000  # how late a sleep may end
    SPIN_NS = 20_000
    CROWDED_NS = 700_000
    FIRST_BACK_OFF_NS = 5_000_000
    LAST_BACK_OFF_NS = 2_000_000_000


cdef class Clock:
    """The monotonic clock. A core is slow just after sleeping, so waits can poll around an expected event."""

    def stay_awake(self, int64_t lead_ns, int64_t poll_ns, int64_t rest_ns, bint shares_core):
        """Wake `lead_ns` before an event, poll up to `poll_ns` past it, and sleep `rest_ns` between ticks.

        A thread that `shares_core` with other programs stops polling while they are busy.
        """
        self.lead_ns = lead_ns
        self.poll_ns = poll_ns
        self.rest_ns = rest_ns
        self.shares_core = shares_core

    cdef int64_t now(self) noexcept nogil:
        cdef timespec time
        clock_gettime(CLOCK_MONOTONIC, &time)
        return <int64_t>time.tv_sec * 1_000_000_000 + time.tv_nsec

    cdef void sleep(self, PollSet* watch, int64_t until) noexcept nogil:
        """Sleep until `until`. This may return early, and does so when a watched descriptor is readable."""
        cdef timespec timeout = timespec(0, max(0, min(until - self.now(), LONGEST_SLEEP_NS)))
        ppoll(watch.fds, watch.count, &timeout, NULL)

    cdef int64_t wake_time(self, int64_t done, int64_t due) noexcept nogil:
        """Return when to wake for the tick that is `due`, given that the last one finished at `done`."""
        return max(due - self.lead_ns, min(done + self.rest_ns, due - WAKING_NS))

    cdef bint spin(self, int64_t now, int64_t until) noexcept nogil:
        """If `until` is close, busy-wait for it and return True."""
        if until - now > (SPIN_NS if self.poll_ns else 0):
            return False
        while now < until:
            now = self.now()
        return True

    cdef void yield_core(self, int64_t now) noexcept nogil:
        """Let the others on this core run: libzmq's I/O thread, or the other side of the link."""
        if not self.poll_ns or now < self.crowded_until or now < self.yielded_at + self.yield_gap_ns:
            return
        self.yielded_at = now
        sched_yield()
        if not self.shares_core:
            return
        cdef int64_t back = self.now()
        cdef bint again = now - self.crowded_until < 4 * <int64_t>FIRST_BACK_OFF_NS
        if back - now > CROWDED_NS:
            # Another program took a whole time slice. A sleeping thread would have preempted it, so stop
            # polling for a while.
            self.back_off_ns = min(max(4 * again * self.back_off_ns, FIRST_BACK_OFF_NS), LAST_BACK_OFF_NS)
            self.crowded_until = back + self.back_off_ns

    cdef void expect(
        self, PollSet* watch, int64_t now, int64_t first, int64_t last, int64_t until
    ) noexcept nogil:
        """Sleep or poll once, at most until `until`, for a message expected between `first` and `last`."""
        if not self.poll_ns or now >= last or now < self.crowded_until:
            self.sleep(watch, until)
        elif now < first:
            self.sleep(watch, min(first, until))
        else:
            self.yield_core(now)


def read_ns(Clock clock):
    return clock.now()


def oversleep_ns(Clock clock, int64_t duration_ns):
    """Sleep, and return how late the sleep ended."""
    cdef int64_t now = clock.now()
    cdef int64_t until = now + duration_ns
    cdef PollSet nothing
    nothing.count = 0
    with nogil:
        while now < until:
            clock.sleep(&nothing, until)
            now = clock.now()
    return now - until
