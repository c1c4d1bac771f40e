from fcs.laws.built_in.kalman.network cimport Network
from fcs.laws.built_in.kalman.predictor cimport Forecast


cdef struct Gains:
    double k_velocity, k_altitude, k_gamma, k_alpha, k_pitch_rate, probe

cdef class Inverse:
    cdef Network net
    cdef Gains gains
    cdef double engine_rad_s
    cdef double gain_scale  # a factor on the three outer pitch gains
    cdef double strength  # the probe's amplitude, from 0 to 1
    cdef double tones[2][2]  # the cosine and sine of each probe tone's phase
    cdef double turns[2][2]  # the cosine and sine of each tone's phase step per tick

    cdef double elevator(self, const Forecast* ahead, bint probing) noexcept nogil
    cdef double phi(self, const Forecast* ahead, double elevator) noexcept nogil
    cdef double probe(self, bint probing) noexcept nogil
    cdef void back_off(self, double elevator) noexcept nogil
