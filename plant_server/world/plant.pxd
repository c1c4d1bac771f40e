from libc.stdint cimport int64_t

from fcs.types cimport N_INPUTS
from plant_server.vehicle.dynamics cimport Dynamics
from plant_server.world.schedule cimport Schedule


cdef enum:  # the integrated vector: the vehicle, then pairs of second-order systems
    POSITION = 12  # phi, elevator, reference speed, reference altitude
    RATE = 16
    N_INTEGRATED = 20
    N_FOLLOWERS = 4
    N_BOUNDED = 14  # up to the elevator

cdef class Plant:
    cdef Dynamics dynamics
    cdef Schedule stimuli
    cdef double z[N_INTEGRATED]
    cdef int64_t skimmed  # the number of ticks that `apply_faults_until` has applied
    cdef double dt, fuel
    cdef int substeps
    cdef double lowest[N_BOUNDED]
    cdef double highest[N_BOUNDED]
    cdef double target[N_FOLLOWERS]
    cdef double stiffness[N_FOLLOWERS]
    cdef double friction[N_FOLLOWERS]
    cdef double minimum[N_FOLLOWERS]
    cdef double maximum[N_FOLLOWERS]
    cdef double healthy_rate_limit[N_FOLLOWERS]
    cdef double rate_limit[N_FOLLOWERS]
    cdef double effectiveness[N_INPUTS]
    cdef double forced[N_INPUTS]
    cdef double excitation[N_INPUTS]

    cdef void enter(self, int64_t tick) noexcept nogil
    cdef void reconfigure(self) noexcept nogil
    cdef void references(self, double* out) noexcept nogil
    cdef void rates(self, const double* z, double* out) noexcept nogil
    cdef void step(self, const double* command) noexcept nogil
    cdef int outside(self) noexcept nogil
