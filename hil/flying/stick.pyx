"""Steps a flight on the caller's thread, with the caller in the law's place."""

cimport cython
from libc.math cimport NAN
from libc.string cimport memset
from posix.unistd cimport usleep

from fcs.laws.law cimport Law
from fcs.laws.own.holding cimport Held, hold
from fcs.laws.own.python_law cimport arguments
from fcs.link.frames cimport CommandFrame
from fcs.loop.pilot cimport Pilot
from fcs.types cimport ELEVATOR, N_TELEMETRY, PHI
from plant_server.flight.flight cimport ROOM, Flight


@cython.final
cdef class Stick:
    """Steps the flight while holding the GIL, so that other threads can safely change the flight too."""

    cdef Flight flight
    cdef Pilot pilot  # takes in the frames, as for a law
    cdef Held held
    cdef CommandFrame answer
    cdef readonly object observation  # None once the flight has ended

    def __init__(self, Flight flight not None, session):
        self.flight, self.pilot = flight, Pilot(Law(session), session)
        memset(&self.answer, 0, sizeof(self.answer))
        self.answer.telemetry = [NAN for _ in range(N_TELEMETRY)]
        self.answer.previous = -1
        self.observe()

    def send(self, double phi, double elevator_rad):
        while self.flight.flying() and not self.flight.ring.has_room(self.flight.tick + 1 + ROOM):
            with nogil:
                usleep(100)
        if self.flight.flying():
            self.answer.tick = self.flight.tick
            self.answer.command[PHI], self.answer.command[ELEVATOR] = phi, elevator_rad
            self.flight.accept(&self.answer)
            self.flight.advance()
            self.flight.publish()
        return self.observe()

    cdef observe(self):
        self.observation = None
        if self.flight.flying() and self.flight.ready():
            self.pilot.take_in(&self.flight.frame)
            hold(&self.held, &self.pilot.sample, 0)
            self.observation = arguments(self.flight.tick, self.pilot.law.dt, &self.held, &self.pilot.sample)
        return self.observation
