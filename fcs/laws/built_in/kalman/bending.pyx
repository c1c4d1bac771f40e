"""The two rows of one bending mode: an oscillator that alpha and the elevator drive, with its own filter."""

cimport cython
from libc.math cimport fabs, sqrt

from fcs.laws.built_in.kalman.actuators cimport oscillator_rate
from fcs.laws.built_in.kalman.filter cimport Filter, Row
from fcs.laws.built_in.kalman.network cimport Network
from fcs.laws.built_in.kalman.sensors cimport Sensor

cdef double DAMPING = 0.02
cdef double FORCE_SD = 1e4  # 1/s^2 per radian of alpha or elevator
cdef double BIAS_WALK = 3.0  # 1/s^2; the standard deviation gained in one second
cdef double RATE_WALK = 0.05  # 1/s; the standard deviation gained in one second
cdef double MODE_CAP = 100.0  # 1/s; limits the learning rate of a mode's weights, like CAP in changes.pyx
cdef double MODEL_ERROR = 0.003  # as a fraction of the spring force


@cython.final
cdef class Mode:
    def __init__(self, Network net not None, double span, double learning, double frequency):
        self.net, self.span = net, span
        self.first_stiffness, self.friction = frequency * frequency, 2.0 * DAMPING * frequency
        self.filter = Filter(N_BEND, BEND_RATE + 1, STIFFNESS)
        self.jacobian[BEND][BEND] = self.jacobian[BEND_RATE][BEND_RATE] = 1.0
        self.filter.start(STIFFNESS, self.first_stiffness, learning * 0.5 * self.first_stiffness)
        self.filter.start(BEND_BY_ALPHA, 0.0, learning * FORCE_SD)
        self.filter.start(BEND_BY_ELEVATOR, 0.0, learning * FORCE_SD)

    cdef double observe(self, Sensor* sensors, const double* initial_errors, bint due) noexcept nogil:
        """Process the readings of the mode and its rate. Return the measured rate, or else the estimate.

        A mode's phase advances too far in one span to average the errors, so only the latest is used.
        """
        cdef const double* x = self.filter.x
        cdef double cap = MODE_CAP * self.span
        cdef int i
        if not self.started:
            self.start(sensors, initial_errors)
        for i in range(2):
            if sensors[i].fresh:
                sensors[i].count = 1
                sensors[i].error_sum = sensors[i].value - x[i] - (self.first_bend if i == BEND else 0.0)
        if due and self.started:
            self.propagate()
            for i in range(2):
                if sensors[i].count:
                    self.filter.correct(self.jacobian[i], sensors[i].error_sum, sensors[i].noise, cap)
                    sensors[i].count = 0
            self.filter.confine(STIFFNESS, 0.1 * self.first_stiffness, 10.0 * self.first_stiffness)
        return sensors[BEND_RATE].value if sensors[BEND_RATE].fresh else x[BEND_RATE]

    cdef void start(self, const Sensor* sensors, const double* errors) noexcept nogil:
        cdef int i
        self.started = sensors[BEND].samples or sensors[BEND_RATE].samples
        self.first_bend = sensors[BEND].value
        for i in range(2):
            self.filter.start(i, i * sensors[i].value - errors[i], sqrt(sensors[i].noise) + fabs(errors[i]))

    cdef void estimate(self, double* states) noexcept nogil:
        if self.started:
            states[0], states[1] = self.first_bend + self.filter.x[BEND], self.filter.x[BEND_RATE]

    cdef void advance(self) noexcept nogil:
        cdef double* x = self.filter.x
        cdef double force = x[BEND_BIAS] - x[STIFFNESS] * x[BEND] + self.net.psi * (
            x[BEND_BY_ALPHA] * self.net.alpha + x[BEND_BY_ELEVATOR] * self.net.elevator.position
        )
        cdef double rate = oscillator_rate(force, x[BEND_RATE], x[STIFFNESS], self.friction, self.net.dt)
        x[BEND] += 0.5 * self.net.dt * (x[BEND_RATE] + rate)
        x[BEND_RATE] = rate

    cdef void propagate(self) noexcept nogil:
        cdef double* x = self.filter.x
        cdef double* bend = self.filter.step[BEND]
        cdef double* rate = self.filter.step[BEND_RATE]
        cdef Row* P = self.filter.P
        cdef double span = self.span, stiffness = x[STIFFNESS]
        cdef double gain = span / (1.0 + 0.5 * span * (self.friction + 0.5 * span * stiffness))
        cdef double spring = MODEL_ERROR * stiffness * x[BEND]
        cdef int i
        rate[BEND] = -gain * stiffness
        rate[BEND_RATE] = -gain * (self.friction + 0.5 * span * stiffness)
        rate[BEND_BIAS] = gain
        rate[STIFFNESS] = -gain * (x[BEND] - 0.5 * span * x[BEND_RATE])
        rate[BEND_BY_ALPHA] = gain * self.net.psi * self.net.alpha
        rate[BEND_BY_ELEVATOR] = gain * self.net.psi * self.net.elevator.position
        for i in range(N_BEND):
            bend[i] = 0.5 * span * rate[i]
        bend[BEND_RATE] += span
        self.filter.propagate()
        P[BEND_RATE][BEND_RATE] += span * RATE_WALK * RATE_WALK
        P[BEND_BIAS][BEND_BIAS] += span * (BIAS_WALK * BIAS_WALK + spring * spring)
