"""Finds trains of regular cycles that do not die away, in one pass and constant memory.

Noise through a lightly damped loop also swings regularly, but its amplitude wanders. So a train counts
only if its amplitudes follow one exponential, and the shorter the train, the more closely they must.
docs/verdict.md has the rule in words.
"""

cimport cython
from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport M_LN2, exp, fabs, log, sqrt
from libc.stdint cimport int64_t


cdef enum:
    LEVELS = 14
    WINDOWS = 6
    SHORTEST = 12  # half-cycles in the shortest window; each further window is twice as long
    HISTORY = 512  # a power of two above the longest window
    SATURATING_WINDOW = 1
    CATCH_UP_TICKS = 64

# By window, how far the logarithms of the amplitudes may scatter about their straight line (RMS).
cdef double[WINDOWS] SCATTER = [0.002, 0.012, 0.035, 0.08, 0.16, 0.3]
cdef double SCATTER_PER_GROWTH = 0.005
cdef double LEAST_GROWTH = -0.02  # change in log amplitude over a window; a train below this is dying away
cdef double PERIOD_JITTER = 0.3  # a cycle that differs from the recent mean by more ends the train
cdef double PERIOD_DRIFT = 0.03  # the drift allowed between a window's halves, under the amplitude limit
cdef double SMALLEST = 0.001  # a fraction of the limit; smaller amplitudes are ignored even if growing
cdef double WIDEST_SWING = 64.0  # in gate widths; a wider swing is left to the higher levels

cdef struct Level:  # the turning points that stand out by more than `gate`
    double gate
    double direction  # +1 while rising
    double extreme  # since the last turning point
    int64_t extreme_tick
    double turned_at, swing  # the last turning point's value, and the swing that led to it
    int64_t count, train, logged, next_test
    int64_t ticks[HISTORY]
    double amplitudes[HISTORY]
    double logs[HISTORY]


@cython.final
cdef class CycleFinder:
    """Calls `found(first tick, last tick, cycles, final amplitude, change in log amplitude)` for each train.

    Each level passes its turning points to one with a wider gate, so an oscillation of any size is seen by
    some level without the noise on it.
    """

    cdef double limit, saturating_speed
    cdef object found
    cdef bint started
    cdef Level levels[LEVELS]

    def __init__(self, double limit, double saturating_speed, found):
        """A train whose mean speed per tick reaches `saturating_speed` is reported, whatever its scatter."""
        cdef int i
        self.limit, self.saturating_speed, self.found = limit, saturating_speed, found
        for i in range(LEVELS):
            self.levels[i].gate = limit * (2.0 ** (3 * i - 11) if i < 3 else 2.0 ** (i - 5))
            self.levels[i].direction = 1.0

    def see(self, values, int64_t first_tick):
        """Process `values`, which are contiguous doubles, one for each tick."""
        cdef Py_buffer view
        cdef Py_ssize_t i
        PyObject_GetBuffer(values, &view, PyBUF_SIMPLE)
        cdef const double* value = <const double*>view.buf
        try:
            if not self.started and view.len:
                self.started = True
                for i in range(LEVELS):
                    self.levels[i].extreme = self.levels[i].turned_at = value[0]
            for i in range(view.len // sizeof(double)):
                self.follow(0, first_tick + i, value[i])
                if (first_tick + i) % CATCH_UP_TICKS == 0:
                    self.catch_up()
        finally:
            PyBuffer_Release(&view)

    cdef int catch_up(self) except -1:
        """Pass each level's latest extreme up. Otherwise each would lag a swing behind the level below."""
        cdef int index
        for index in range(1, LEVELS):
            self.follow(index, self.levels[index - 1].extreme_tick, self.levels[index - 1].extreme)
        return 0

    cdef inline int follow(self, int index, int64_t tick, double value) except -1:
        cdef Level* level = &self.levels[index]
        cdef double onward = level.direction * (value - level.extreme)
        if onward < -level.gate:
            self.turn(index)
        elif not onward > 0:
            return 0
        level.extreme, level.extreme_tick = value, tick
        return 0

    cdef int turn(self, int index) except -1:
        """Record this level's current extreme as a turning point."""
        cdef Level* level = &self.levels[index]
        cdef int64_t n = level.count
        cdef double swing = fabs(level.extreme - level.turned_at)
        level.ticks[n & (HISTORY - 1)] = level.extreme_tick
        # Averaging an upward and a downward swing cancels a trend.
        level.amplitudes[n & (HISTORY - 1)] = (swing + level.swing) / 4
        level.swing, level.turned_at, level.direction = swing, level.extreme, -level.direction
        level.count += 1
        level.train = level.train + 1 if n >= 4 and keeps_time(level, n) else 0
        if level.train >= SHORTEST and level.count >= level.next_test:
            if swing <= WIDEST_SWING * level.gate or index == LEVELS - 1:
                self.test(level)
        if index + 1 < LEVELS:
            self.follow(index + 1, level.extreme_tick, level.extreme)
        return 0

    cdef int test(self, Level* level) except -1:
        """Fit a line to the logarithms of the latest amplitudes, and report the longest window that fits."""
        cdef double sum_y = 0, sum_xy = 0, sum_yy = 0, travel = 0
        cdef double least_travel = 2 * self.limit * (SHORTEST << SATURATING_WINDOW)
        cdef double y, slope, scatter, growth, amplitude, best_growth = 0, best_amplitude = 0
        cdef int64_t last = level.count - 1, n, span
        cdef bint saturates
        cdef int window, size, age = 0, best = 0
        for n in range(max(level.logged, level.count - min(level.train, <int64_t>HISTORY)), level.count):
            level.logs[n & (HISTORY - 1)] = log(level.amplitudes[n & (HISTORY - 1)])
        level.logged = level.count
        for window in range(WINDOWS):
            size = SHORTEST << window
            if size > level.train:
                break
            while age < size:
                y = level.logs[(last - age) & (HISTORY - 1)]
                sum_y, sum_xy, sum_yy = sum_y + y, sum_xy - age * y, sum_yy + y * y
                travel += 2 * level.amplitudes[(last - age) & (HISTORY - 1)]
                age += 1
            y = sum_xy + sum_y * (size - 1) / 2.0  # about the middle of the window
            slope = y / (size * (<double>size * size - 1) / 12.0)
            scatter = sqrt(max(0.0, (sum_yy - sum_y * sum_y / size - slope * y) / size))
            growth, amplitude = slope * size, level.amplitudes[last & (HISTORY - 1)]
            span = ticks_between(level, last - size, last)
            saturates = travel >= max(self.saturating_speed * span, least_travel)
            if (window == SATURATING_WINDOW and saturates) or (
                scatter <= SCATTER[window] + SCATTER_PER_GROWTH * max(growth, 0.0)
                and self.matters(level, size, exp(sum_y / size + growth / 2), growth)
            ):
                best, best_growth, best_amplitude = size, growth, amplitude
        level.next_test = level.count + max(2, best // 8)
        if best:
            n = level.ticks[last & (HISTORY - 1)]
            self.found(n - ticks_between(level, last - best, last), n, best // 2, best_amplitude, best_growth)
        return 0

    cdef bint matters(self, const Level* level, int size, double amplitude, double growth) noexcept:
        """Return whether a train counts. Above the limit it must not be decaying; below, it must have doubled
        at a steady frequency."""
        cdef int64_t last = level.count - 1
        cdef double early = ticks_between(level, last - size, last - size // 2)
        cdef double late = ticks_between(level, last - size // 2, last)
        if amplitude > self.limit:
            return growth >= LEAST_GROWTH
        cdef bint steady = fabs(late - early) <= PERIOD_DRIFT * late
        return amplitude > SMALLEST * self.limit and growth >= M_LN2 and steady


cdef inline int64_t ticks_between(const Level* level, int64_t first, int64_t last) noexcept:
    return level.ticks[last & (HISTORY - 1)] - level.ticks[first & (HISTORY - 1)]


cdef inline bint keeps_time(const Level* level, int64_t n) noexcept:
    """Whether the cycle that ends at turning point `n` is as long as those of the train before it."""
    cdef int64_t cycles = min(level.train // 2, 10) + 1
    cdef double expected = ticks_between(level, n - 1 - 2 * cycles, n - 1)
    return fabs(cycles * ticks_between(level, n - 2, n) - expected) <= PERIOD_JITTER * expected
