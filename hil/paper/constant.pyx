"""Open-loop identification: a law's network learns, and its commands are discarded."""

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fcs.laws.law cimport Law
from fcs.types cimport N_INPUTS, Sample


cdef class ConstantInput(Law):
    cdef Law identifier
    cdef double held[N_INPUTS]

    def __init__(self, session, Law identifier not None, held):
        Law.__init__(self, session)
        self.identifier = identifier
        self.held = held

    cdef void step(self, int64_t tick, const Sample* sample, double* command) noexcept nogil:
        self.identifier.step(tick, sample, command)
        memcpy(self.telemetry, self.identifier.telemetry, sizeof(self.telemetry))
        memcpy(command, self.held, sizeof(self.held))

    cdef void advance(self, const double* command) noexcept nogil:
        self.identifier.advance(command)

    cdef void coast(self, const double* command) noexcept nogil:
        self.identifier.coast(command)
