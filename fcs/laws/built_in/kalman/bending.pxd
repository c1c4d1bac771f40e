from fcs.laws.built_in.kalman.filter cimport FEW, Filter
from fcs.laws.built_in.kalman.network cimport Network
from fcs.laws.built_in.kalman.sensors cimport Sensor


cdef enum:  # the unknowns of one mode's filter
    BEND  # eta, less its value at engagement
    BEND_RATE
    BEND_BIAS
    STIFFNESS
    BEND_BY_ALPHA
    BEND_BY_ELEVATOR
    N_BEND

cdef class Mode:
    cdef readonly Filter filter
    cdef Network net
    cdef double span, first_stiffness, friction, first_bend
    cdef double jacobian[2][FEW]  # the measurement Jacobian H of the two readings
    cdef bint started

    cdef double observe(self, Sensor* sensors, const double* initial_errors, bint due) noexcept nogil
    cdef void start(self, const Sensor* sensors, const double* errors) noexcept nogil
    cdef void estimate(self, double* states) noexcept nogil
    cdef void advance(self) noexcept nogil
    cdef void propagate(self) noexcept nogil
