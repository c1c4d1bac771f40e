from fcs.laws.built_in.kalman.network cimport Network
from fcs.laws.built_in.kalman.uncertainty cimport Disturbances


cdef class Changes:
    cdef Network net
    cdef Disturbances levels
    cdef double span, learning, first_elevator
    cdef double gust_trend, lift_trend, vane_trend, speed_trend  # low-passed errors, in standard deviations
    cdef double damaged_s, pushed_s  # for how much longer the last jump counts
    cdef bint probing, certain

    cdef void look_for_jump(self, int state, const double* h, double error, double noise) noexcept nogil
    cdef void suspect_damage(self, double error, bint certain) noexcept nogil
    cdef void suspect_push(self) noexcept nogil
    cdef double lift_trouble(self) noexcept nogil
    cdef double learning_cap(self) noexcept nogil
    cdef void follow(self, const double* surprises) noexcept nogil
    cdef void choose_what_learns(self) noexcept nogil
