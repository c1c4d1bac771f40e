"""The dynamic inverse (21) of the model that the identifier holds. See docs/control.md."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fcs.laws.built_in.identifier cimport Identifier
from fcs.laws.law cimport Law
from fcs.numerics cimport clip
from fcs.types cimport (ALTITUDE, ALTITUDE_REF, ALTITUDE_REF_ACCEL, ALTITUDE_REF_RATE, ELEVATOR, GAMMA,
                        N_STATES, PHI, PITCH_RATE, VELOCITY, VELOCITY_REF, VELOCITY_REF_ACCEL,
                        VELOCITY_REF_RATE, Sample)


cdef struct Gains:
    bint cascade  # the elevator inverts the pitch-rate row, not the altitude row
    double velocity
    double altitude
    double gamma
    double alpha
    double pitch_rate
    double lift_slope


@cython.final
cdef class Dnn(Law):
    cdef readonly Identifier model
    cdef Gains gains
    cdef int elevator_row

    def __init__(self, session, Identifier model not None, gains):
        Law.__init__(self, session)
        self.model = model
        self.gains = gains
        self.elevator_row = PITCH_RATE if self.gains.cascade else ALTITUDE

    def adopt(self, Dnn retuned not None):
        self.gains, self.model.net = retuned.gains, retuned.model.net

    cdef void step(self, int64_t tick, const Sample* sample, double* command) noexcept nogil:
        self.model.take_in(sample)
        if self.model.seen & self.needed == self.needed:
            self.invert(sample.reference, command)
        memcpy(self.telemetry, self.model.estimate, N_STATES * sizeof(double))
        self.telemetry[N_STATES + PHI] = self.model.beta[VELOCITY]
        self.telemetry[N_STATES + ELEVATOR] = self.model.beta[self.elevator_row]

    cdef void advance(self, const double* command) noexcept nogil:
        self.model.advance(command)

    cdef void coast(self, const double* command) noexcept nogil:
        self.model.observe(self.model.estimate, 0)
        self.model.advance(command)

    cdef inline double inverse(self, int row, double wanted_rate) noexcept nogil:
        """Solve one row of (21); C B beta Psi is diagonal. 1 / g is separate so that it need not wait for f.
        """
        cdef double g = self.model.net.b[row] * self.model.beta[row] * self.model.psi[row]
        return (wanted_rate - self.model.f[row]) * (1.0 / g)

    cdef inline void invert(self, const double* ref, double* command) noexcept nogil:
        cdef const double* z = &self.model.y[0] if self.gains.cascade else &self.model.estimate[0]
        cdef double wanted = ref[ALTITUDE_REF_RATE] + self.gains.altitude * (ref[ALTITUDE_REF] - z[ALTITUDE])
        if self.gains.cascade:
            wanted = self.pitch_acceleration(ref, wanted)
        command[ELEVATOR] = clip(
            self.model.u0[ELEVATOR] + self.inverse(self.elevator_row, wanted),
            self.minimum[ELEVATOR],
            self.maximum[ELEVATOR],
        )
        wanted = (
            ref[VELOCITY_REF_RATE]
            + self.model.net.lag_s * ref[VELOCITY_REF_ACCEL]
            + self.gains.velocity * (ref[VELOCITY_REF] - z[VELOCITY])
            - self.model.net.drag_slope * (command[ELEVATOR] - self.model.u0[ELEVATOR])
        )
        command[PHI] = self.model.u0[PHI] + self.inverse(VELOCITY, wanted)

    cdef inline double pitch_acceleration(self, const double* ref, double climb_rate) noexcept nogil:
        """Return the pitch acceleration demanded by the nested altitude, gamma, alpha and pitch-rate loops.
        """
        cdef const Gains* k = &self.gains
        cdef double speed = self.model.y[VELOCITY]
        cdef double gamma = climb_rate / speed
        cdef double gamma_rate = (
            ref[ALTITUDE_REF_ACCEL]
            + k.altitude * (ref[ALTITUDE_REF_RATE] - speed * self.model.y[GAMMA])
            - ref[VELOCITY_REF_RATE] * gamma
        ) / speed + k.gamma * (gamma - self.model.y[GAMMA])
        cdef double turning = self.model.f[GAMMA]
        cdef double pitch_rate = turning + k.alpha / k.lift_slope * (gamma_rate - turning)
        return k.pitch_rate * (pitch_rate - self.model.y[PITCH_RATE])
