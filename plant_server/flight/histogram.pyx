"""Counts durations in constant memory, to within 0.4%."""

cimport cython
from libc.stdint cimport int64_t


cdef extern from * nogil:
    int __builtin_clzll(unsigned long long)

PERCENTILES = {"p50": 0.5, "p99": 0.99, "p999": 0.999}


@cython.final
cdef class Histogram:
    def __init__(self, durations_ns=()):
        for duration_ns in durations_ns:
            self.add(duration_ns)

    cdef void add(self, int64_t duration_ns) noexcept nogil:
        duration_ns = max(duration_ns, 0)
        cdef int shift = max(0, 63 - STEP_BITS - __builtin_clzll(duration_ns | 1))
        self.counts[(shift << STEP_BITS) + (duration_ns >> shift)] += 1
        self.total += 1
        self.largest_ns = max(self.largest_ns, duration_ns)

    def buckets(self):
        """(microseconds, count) of each bucket that is not empty."""
        cdef int index
        filled = []
        for index in range(N_BUCKETS):
            if self.counts[index]:
                shift = max(0, (index >> STEP_BITS) - 1)
                middle_ns = (index - (shift << STEP_BITS) + 0.5) * 2.0 ** shift - 0.5
                filled.append((min(middle_ns, <double>self.largest_ns) / 1000, self.counts[index]))
        return filled

    def summary(self):
        """p50, p99, p999 and max in microseconds; None where nothing was measured."""
        figures = dict.fromkeys([*PERCENTILES, "max"])
        below = 0
        for duration_us, count in self.buckets():
            below += count
            for name, share in PERCENTILES.items():
                if figures[name] is None and below >= share * self.total:
                    figures[name] = duration_us
            figures["max"] = self.largest_ns / 1000.0
        return figures
