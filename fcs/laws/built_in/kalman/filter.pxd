cdef enum:
    MOST = 22  # unknowns in one filter
    FEW = 8  # the smaller filters are padded to this
    MOST_MOVING = 5

ctypedef double Row[MOST]

cdef class Filter:
    cdef readonly int size
    cdef int moving, first_weight
    cdef int first_held  # the weights from this index on are frozen
    cdef readonly double x[MOST]
    cdef double moved[MOST]  # the change in x from corrections since the last `propagate`
    cdef readonly double P[MOST][MOST]
    cdef double step[MOST_MOVING][MOST]  # the first rows of F - I; the others are zero

    cdef void start(self, int i, double value, double deviation) noexcept nogil
    cdef void reopen(self, int i, double deviation) noexcept nogil
    cdef void reopen_together(self, int i, double of_i, int j, double of_j) noexcept nogil
    cdef void confine(self, int i, double one_end, double other_end) noexcept nogil
    cdef void propagate(self) noexcept nogil
    cdef double variance_of(self, const double* h) noexcept nogil
    cdef double correct(self, const double* h, double error, double noise, double cap) noexcept nogil
