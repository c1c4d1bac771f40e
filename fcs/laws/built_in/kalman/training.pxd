from fcs.laws.built_in.kalman.bending cimport Mode
from fcs.laws.built_in.kalman.changes cimport Changes
from fcs.laws.built_in.kalman.filter cimport MOST
from fcs.laws.built_in.kalman.gyro cimport Gyro
from fcs.laws.built_in.kalman.network cimport Network
from fcs.laws.built_in.kalman.sensors cimport Sensors
from fcs.laws.built_in.kalman.uncertainty cimport Uncertainty
from fcs.types cimport N_STATES, Sample


cdef enum:
    N_RIGID = 5

cdef class Trainer:
    cdef readonly Network net
    cdef readonly Mode mode1, mode2, mode3
    cdef Sensors sensors
    cdef Gyro gyro
    cdef Uncertainty uncertainty
    cdef Changes changes
    cdef double jacobian[N_RIGID][MOST]  # the measurement Jacobian H, one row for each rigid state
    cdef double initial_error[N_STATES]
    cdef double first_alpha
    cdef int span_ticks
    cdef bint started, corrected, alpha_known

    cdef void take_in(self, const Sample* sample) noexcept nogil
    cdef void advance(self) noexcept nogil
    cdef void estimate(self, double* states) noexcept nogil
    cdef void start(self, const double* reference) noexcept nogil
    cdef void start_biased(self, int state, int unknown, int offset, double expected) noexcept nogil
    cdef void start_alpha(self) noexcept nogil
    cdef void compare(self) noexcept nogil
    cdef double observe(self, Mode mode, int index) noexcept nogil
    cdef void update(self) noexcept nogil
    cdef double extra_variance(self, int state) noexcept nogil
