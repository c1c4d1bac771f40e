"""Runs a user's Python law behind the compiled interface. This law alone takes the GIL."""

cimport cython
from libc.math cimport NAN
from libc.stdint cimport int64_t

from fcs.laws.law cimport Law
from fcs.laws.own.holding cimport Held, hold
from fcs.types cimport ALL_VALID, N_STATES, N_TELEMETRY, Sample

import reprlib
from collections.abc import Mapping

from fcs.laws.interface import Measurement, Reference

cdef object new_tuple = tuple.__new__  # a named tuple's own constructor is Python, and takes twice as long
cdef tuple ALL_NEW = (True,) * <int>N_STATES


cdef tuple arguments(int64_t tick, double dt, Held* held, const Sample* sample):
    """Build the `Measurement` and `Reference` that a Python law's `step` takes."""
    cdef int i
    valid = ALL_NEW
    if sample.valid != ALL_VALID:
        valid = tuple([<bint>(sample.valid >> i & 1) for i in range(N_STATES)])
    measurement = new_tuple(Measurement, (tick, tick * dt, tuple(<list>held.state), valid))
    return measurement, new_tuple(Reference, <list>(<Sample*>sample).reference)


@cython.final
cdef class PythonLaw(Law):
    cdef readonly object law
    cdef dict columns
    cdef Held held

    def __init__(self, session, factory, settings, signals=()):
        Law.__init__(self, session)
        self.declare(len(signals))
        self.columns = {name: index for index, name in enumerate(signals)}
        try:
            self.law = factory(session, **settings)
        except BaseException as error:
            self.fail(error)

    cdef void step(self, int64_t tick, const Sample* sample, double* command) noexcept nogil:
        if hold(&self.held, sample, self.needed) and not self.failed:
            with gil:
                try:
                    self.call(tick, sample, command)
                except BaseException as error:
                    self.fail(error)

    cdef call(self, int64_t tick, const Sample* sample, double* command):
        cdef double phi, elevator
        measurement, reference = arguments(tick, self.dt, &self.held, sample)
        answer = self.law.step(measurement, reference)
        try:
            phi, elevator = answer
        except (TypeError, ValueError):
            raise TypeError(f"step must return (phi, elevator_rad), not {reprlib.repr(answer)}") from None
        command[0], command[1] = phi, elevator
        telemetry = getattr(self.law, "telemetry", None)
        if telemetry is None:
            return
        if isinstance(telemetry, dict) or isinstance(telemetry, Mapping):
            self.take_signals(telemetry)
        else:
            self.take_estimates(telemetry)

    cdef take_signals(self, telemetry):
        cdef int i
        for i in range(self.signal_count):
            self.signals[i] = NAN
        for name, value in telemetry.items():
            i = self.columns.get(name, -1)
            if i < 0:
                raise ValueError(f"telemetry: {name!r} has no column; list all in the class's `signals`")
            self.signals[i] = value

    cdef take_estimates(self, telemetry):
        cdef int i = 0
        for value in telemetry:
            if i == N_TELEMETRY:
                raise ValueError(f"telemetry: a sequence holds up to {N_TELEMETRY} estimates; use a mapping")
            self.telemetry[i] = value
            i += 1
