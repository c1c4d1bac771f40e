"""The covariance of an extended Kalman filter. It knows nothing of the vehicle."""

cimport cython
from libc.math cimport sqrt
from libc.string cimport memset

from fcs.numerics cimport clip, dot


cdef inline void add_scaled(double* total, double factor, const double* row, int size) noexcept nogil:
    cdef int k
    for k in range(size):
        total[k] += factor * row[k]


# These two take a constant size, so that their loops unroll.

cdef inline void propagate_sized(Filter f, int size) noexcept nogil:
    """P = F P F'. Each element is computed once and mirrored, so P stays exactly symmetric."""
    cdef Row rows[MOST_MOVING]  # of F P
    cdef double corner[MOST_MOVING][MOST_MOVING]
    cdef int i, j, k, moving = f.moving
    for i in range(moving):
        for k in range(size):
            rows[i][k] = f.P[i][k]
        for j in range(size):
            if f.step[i][j]:
                add_scaled(rows[i], f.step[i][j], f.P[j], size)
        for j in range(i + 1):
            corner[i][j] = rows[i][j] + dot(rows[i], f.step[j], size)
    for i in range(moving):
        for j in range(size):
            f.P[i][j] = f.P[j][i] = rows[i][j]
        for j in range(i + 1):
            f.P[i][j] = f.P[j][i] = corner[i][j]
    memset(f.moved, 0, size * sizeof(double))


cdef inline double correct_sized(
    Filter f, const double* h, double error, double noise, double cap, int size
) noexcept nogil:
    cdef Row full, withheld
    cdef double scale, most, change
    cdef int i, k
    for i in range(size):
        full[i] = withheld[i] = 0.0
    for i in range(size):
        if h[i]:
            add_scaled(full, h[i], f.P[i], size)
    scale = 1.0 / sqrt(noise + dot(h, full, size))
    error = scale * (error - dot(h, f.moved, size))
    for i in range(size):
        full[i] *= scale
    for i in range(f.first_weight, size):
        most = 0.5 * cap * f.P[i][i] if i < f.first_held else 0.0
        if full[i] * full[i] > most:
            withheld[i] = full[i] - most / full[i]
    for i in range(size):
        change = (full[i] - withheld[i]) * error
        f.x[i] += change
        f.moved[i] += change
    for i in range(size):
        if withheld[i]:
            for k in range(size):
                f.P[i][k] -= full[i] * full[k] - withheld[i] * withheld[k]
        else:
            add_scaled(f.P[i], -full[i], full, size)
    return error


@cython.final
cdef class Filter:
    """The first `moving` unknowns have dynamics. Those from `first_weight` on have a capped learning rate."""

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
        """Increase the variance of unknown i, which may have changed by `deviation`."""
        self.P[i][i] += deviation * deviation

    cdef void reopen_together(self, int i, double of_i, int j, double of_j) noexcept nogil:
        """Increase the covariance of two unknowns that may have changed from a common cause."""
        self.reopen(i, of_i)
        self.reopen(j, of_j)
        self.P[i][j] = self.P[j][i] = self.P[i][j] + of_i * of_j

    cdef void confine(self, int i, double one_end, double other_end) noexcept nogil:
        """Clip an unknown to its bounds, and move the unknowns that are correlated with it to match."""
        cdef double inside = clip(self.x[i], min(one_end, other_end), max(one_end, other_end))
        if inside != self.x[i] and self.P[i][i]:
            add_scaled(self.x, (inside - self.x[i]) / self.P[i][i], self.P[i], self.first_held)
        self.x[i] = inside

    cdef void propagate(self) noexcept nogil:
        if self.size > FEW:
            propagate_sized(self, MOST)
        else:
            propagate_sized(self, FEW)

    cdef double variance_of(self, const double* h) noexcept nogil:
        cdef double total = 0.0
        cdef int i, k
        for i in range(self.size):
            for k in range(self.size if h[i] else 0):
                total += h[i] * self.P[i][k] * h[k]
        return total

    cdef double correct(self, const double* h, double error, double noise, double cap) noexcept nogil:
        """Update with one measurement of h x, and return its innovation in standard deviations.

        Each weight's gain is reduced so that its variance falls by at most the fraction `cap`. P is exact for
        that gain, as in a partial-update Schmidt filter, so it stays positive.
        """
        if self.size > FEW:
            return correct_sized(self, h, error, noise, cap, MOST)
        return correct_sized(self, h, error, noise, cap, FEW)
