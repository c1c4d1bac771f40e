"""Runs a user's Python law behind the compiled interface. This law alone takes the GIL."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int64_t

from fcs.laws.law cimport Law
from fcs.types cimport N_STATES, N_TELEMETRY, Sample

import reprlib

from fcs.laws.interface import Measurement, Reference


@cython.final
cdef class PythonLaw(Law):
    cdef object law
    cdef unsigned int seen
    cdef double last_valid[N_STATES]

    def __init__(self, session, factory, settings):
        Law.__init__(self, session)
        self.last_valid = [NAN for _ in range(N_STATES)]
        try:
            self.law = factory(session, **settings)
        except BaseException as error:
            self.fail(error)

    cdef void step(self, int64_t tick, const Sample* sample, double* command) noexcept nogil:
        cdef int i
        for i in range(N_STATES):
            if sample.valid >> i & 1:
                self.last_valid[i] = sample.state[i]
        self.seen |= sample.valid
        if self.seen and not self.failed:
            with gil:
                try:
                    self.call(tick, sample, command)
                except BaseException as error:
                    self.fail(error)

    cdef call(self, int64_t tick, const Sample* sample, double* command):
        cdef int i
        cdef double phi, elevator
        valid = tuple([<bint>(sample.valid >> i & 1) for i in range(N_STATES)])
        measurement = Measurement(tick, tick * self.dt, tuple(<list>self.last_valid), valid)
        answer = self.law.step(measurement, Reference._make((<Sample*>sample).reference))
        try:
            phi, elevator = answer
        except (TypeError, ValueError):
            raise TypeError(f"step must return (phi, elevator_rad), not {reprlib.repr(answer)}") from None
        command[0], command[1] = phi, elevator
        for i, value in zip(range(N_TELEMETRY), getattr(self.law, "telemetry", ())):
            self.telemetry[i] = value

    cdef fail(self, error):
        self.error = error
        self.failed = True
