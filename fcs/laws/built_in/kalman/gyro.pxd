from fcs.laws.built_in.kalman.network cimport Network


cdef class Gyro:
    cdef Network net
    cdef double rates[3]  # of the modes, a tick ago
    cdef double accelerations[4]  # of the modes, then of pitch, each through the lag
    cdef double sums[4]  # of the reading's slopes by the three couplings and by the lag

    cdef double reading(self, const double* rates, bint counts) noexcept nogil
    cdef void take_slopes(self, double* h, int count) noexcept nogil
