from fcs.laws.built_in.kalman.network cimport Network
from fcs.laws.built_in.kalman.uncertainty cimport Disturbances


cdef class Changes:
    cdef Network net
    cdef Disturbances levels
    cdef double span, learning, first_elevator
    cdef double gust_trend, lift_trend, vane_trend, speed_trend  # low-passed errors, in standard deviations
    cdef double damaged_s, pushed_s  # the time left on the alert that the last jump raised
    cdef bint probing, certain

    cdef void look_for_jump(self, int state, const double* h, double error, double noise) noexcept nogil
    cdef void suspect_damage(self, double error, bint certain) noexcept nogil
    cdef void suspect_force_step(self) noexcept nogil
    cdef double lift_mismatch(self) noexcept nogil
    cdef double learning_cap(self) noexcept nogil
    cdef void follow(self, const double* innovations) noexcept nogil
    cdef void choose_what_learns(self) noexcept nogil
