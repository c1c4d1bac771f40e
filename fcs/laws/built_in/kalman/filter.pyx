"""The covariance of an extended Kalman filter. It knows nothing of the vehicle."""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memset

from fcs.numerics cimport clip


cdef inline void add_scaled(double* total, double factor, const double* row, int size) noexcept nogil:
    cdef int k
    for k in range(size):
        total[k] += factor * row[k]


@cython.final
cdef class Filter:
    """The first `moving` unknowns have dynamics. Those from `first_weight` on learn at a capped rate."""

    def __init__(self, int size, int moving, int first_weight):
        self.size, self.moving, self.first_weight = size, moving, first_weight
        self.first_held = size

    cdef void start(self, int i, double value, double deviation) noexcept nogil:
        cdef int k
        for k in range(self.size):
            self.P[i][k] = self.P[k][i] = 0.0
        self.x[i] = value
        self.P[i][i] = deviation * deviation

    cdef void reopen(self, int i, double deviation) noexcept nogil:
        """The unknown may have changed by so much."""
        self.P[i][i] += deviation * deviation

    cdef void reopen_together(self, int i, double of_i, int j, double of_j) noexcept nogil:
        """Two unknowns may have changed, from one cause."""
        self.reopen(i, of_i)
        self.reopen(j, of_j)
        self.P[i][j] = self.P[j][i] = self.P[i][j] + of_i * of_j

    cdef void confine(self, int i, double one_end, double other_end) noexcept nogil:
        """Keep an unknown within bounds. Those that were learnt together with it move with it."""
        cdef double inside = clip(self.x[i], min(one_end, other_end), max(one_end, other_end))
        if inside != self.x[i] and self.P[i][i]:
            add_scaled(self.x, (inside - self.x[i]) / self.P[i][i], self.P[i], self.first_held)
        self.x[i] = inside

    cdef void propagate(self) noexcept nogil:
        """P = F P F'. Each element is computed once and mirrored, so P stays exactly symmetric."""
        cdef Row rows[MOST_MOVING]  # of F P
        cdef double total
        cdef int i, j, k, size = self.size
        for i in range(self.moving):
            rows[i] = self.P[i]
            for j in range(size):
                if self.step[i][j]:
                    add_scaled(rows[i], self.step[i][j], self.P[j], size)
        for i in range(self.moving):
            for j in range(i, self.moving):
                total = rows[i][j]
                for k in range(size):
                    total += rows[i][k] * self.step[j][k]
                self.P[i][j] = self.P[j][i] = total
            for j in range(self.moving, size):
                self.P[i][j] = self.P[j][i] = rows[i][j]
        memset(self.moved, 0, sizeof(Row))

    cdef double variance_of(self, const double* h) noexcept nogil:
        cdef double total = 0.0
        cdef int i, k
        for i in range(self.size):
            for k in range(self.size if h[i] else 0):
                total += h[i] * self.P[i][k] * h[k]
        return total

    cdef double correct(self, const double* h, double error, double noise, double cap) noexcept nogil:
        """Take in one measurement of h x. Returns its error in standard deviations.

        A weight takes only so much of its correction that its variance falls by at most the share `cap`.
        P is exact for that gain, as in a partial-update Schmidt filter, so it stays positive.
        """
        cdef Row full, withheld
        cdef double variance = noise, scale, most, a, b
        cdef int i, k, size = self.size
        memset(full, 0, sizeof(Row))
        memset(withheld, 0, sizeof(Row))
        for i in range(size):
            if h[i]:
                add_scaled(full, h[i], self.P[i], size)
                error -= h[i] * self.moved[i]
        for i in range(size):
            variance += h[i] * full[i]
        scale = 1.0 / sqrt(variance)
        error *= scale
        for i in range(size):
            full[i] *= scale
        for i in range(self.first_weight, size):
            most = 0.5 * cap * self.P[i][i] if i < self.first_held else 0.0
            if full[i] * full[i] > most:
                withheld[i] = full[i] - most / full[i]
        for i in range(size):
            a, b = full[i], withheld[i]
            self.x[i] += (a - b) * error
            self.moved[i] += (a - b) * error
            if b:
                for k in range(size):
                    self.P[i][k] -= a * full[k] - b * withheld[k]
            else:
                add_scaled(self.P[i], -a, full, size)
        return error
