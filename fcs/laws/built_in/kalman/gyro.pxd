from fcs.laws.built_in.kalman.network cimport Network


cdef class Gyro:
    cdef Network net
    cdef double rates[3]  # the modal rates on the previous tick
    cdef double accelerations[4]  # lagged accelerations of the three modes, then of pitch
    cdef double sums[4]  # summed derivatives of the reading by the three couplings and by the lag

    cdef double reading(self, const double* rates, bint counts) noexcept nogil
    cdef void take_slopes(self, double* h, int count) noexcept nogil
