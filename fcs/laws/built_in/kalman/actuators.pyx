"""Passes the commands already sent through nominal actuators. They act on the vehicle after a delay."""

cimport cython

from fcs.numerics cimport clip
from fcs.types cimport N_INPUTS

import math

from fcs.laws.built_in.dnn_kalman import LONGEST_DELAY_S

cdef double DAMPING = 0.7


@cython.final
cdef class Actuators:
    def __init__(self, double dt, settings):
        self.dt, self.rate_hz = dt, 1.0 / dt
        self.frequency = settings.engine_rad_s, settings.elevator_rad_s
        self.fastest = math.inf, math.radians(settings.elevator_rate_deg_s)
        self.mask = min(1 << int(LONGEST_DELAY_S / dt + 2).bit_length(), HISTORY) - 1

    cdef void advance(self, const double* commands) noexcept nogil:
        cdef Motion* now
        cdef double w, rate, moved
        cdef int i
        self.newest = (self.newest + 1) & self.mask
        for i in range(N_INPUTS):
            now, w = &self.now[i], self.frequency[i]
            rate = oscillator_rate(
                w * w * (commands[i] - now.position), now.rate, w * w, 2.0 * DAMPING * w, self.dt
            )
            rate = clip(rate, -self.fastest[i], self.fastest[i])
            moved = 0.5 * self.dt * (now.rate + rate)
            now.integral += self.dt * (now.position + 0.5 * moved)
            now.position += moved
            now.rate = rate + 1e-30 - 1e-30  # flushes a decaying rate to zero, since denormals are slow
            self.past[self.newest][i] = now[0]

    cdef Motion ago(self, int which, double delay_s) noexcept nogil:
        cdef double ticks = delay_s * self.rate_hz
        ticks = min(ticks, self.mask - 1.0) if ticks > 0.0 else 0.0
        cdef int whole = <int>ticks
        cdef double share = ticks - whole
        cdef const Motion* later = &self.past[(self.newest - whole) & self.mask][which]
        cdef const Motion* earlier = &self.past[(self.newest - whole - 1) & self.mask][which]
        return Motion(
            later.position + share * (earlier.position - later.position),
            later.rate + share * (earlier.rate - later.rate),
            later.integral + share * (earlier.integral - later.integral),
        )
