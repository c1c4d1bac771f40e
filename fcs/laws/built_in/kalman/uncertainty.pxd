from fcs.laws.built_in.kalman.network cimport Inputs, Network


cdef struct Disturbances:  # variances
    double gust
    double lift  # the variance that PATH_BIAS gains per second
    double vane  # the variance that ALPHA_OFFSET gains per second

cdef double GUSTY

cdef class Uncertainty:
    cdef Network net
    cdef double span, learning, first_lift, first_moment, first_thrust

    cdef void spread(self, const Disturbances* levels) noexcept nogil
    cdef void linearise_pitch(self, const Inputs* mean) noexcept nogil
    cdef void linearise_speed(self, const Inputs* mean) noexcept nogil
    cdef void add_walks(self, const Inputs* mean, const Disturbances* levels) noexcept nogil
    cdef void project(self) noexcept nogil
