"""Compares readings with the network on each tick, and corrects it once per span (5 ms) on the mean errors.
"""

cimport cython
from libc.math cimport NAN, fabs, sqrt

from fcs.laws.built_in.kalman.bending cimport Mode
from fcs.laws.built_in.kalman.changes cimport Changes
from fcs.laws.built_in.kalman.filter cimport MOST, Row
from fcs.laws.built_in.kalman.gyro cimport Gyro
from fcs.laws.built_in.kalman.network cimport (ALPHA_OFFSET, ATTACK, GAMMA_OFFSET, GYRO_BY_MODE, GYRO_OFFSET,
                                               HEIGHT, PATH, PITCHING, SPEED, SPEED_BIAS, Network)
from fcs.laws.built_in.kalman.sensors cimport Sensor, Sensors
from fcs.laws.built_in.kalman.uncertainty cimport Uncertainty
from fcs.numerics cimport dot, square
from fcs.types cimport (ALPHA, ALTITUDE, ALTITUDE_REF_RATE, ETA1, GAMMA, PITCH_RATE, VELOCITY,
                        VELOCITY_REF_RATE, Sample)

SPAN_S = 0.005
# These sensors may lag by this much, so each is trusted less while its state is changing.
cdef double VANE_LAG_S = 0.02
cdef double PATH_LAG_S = 0.3
cdef double MOST_PATH_LAG = 1e-4  # rad


cdef inline void add_error(Sensor* sensor, double predicted) noexcept nogil:
    if sensor.fresh:
        sensor.error_sum += sensor.value - predicted
        sensor.count += 1


@cython.final
cdef class Trainer:
    def __init__(self, Network net not None, settings, initial_error, double first_elevator):
        self.net, self.initial_error = net, initial_error
        self.span_ticks = max(1, round(SPAN_S / net.dt))
        span = self.span_ticks * net.dt
        self.sensors = Sensors(net.dt, self.span_ticks)
        self.gyro = Gyro(net)
        self.uncertainty = Uncertainty(net, span, settings)
        self.changes = Changes(net, span, settings.learning, first_elevator)
        modes = [Mode(net, span, settings.learning, frequency) for frequency in settings.modes_rad_s]
        self.mode1, self.mode2, self.mode3 = modes
        self.jacobian[VELOCITY][SPEED] = self.jacobian[ALTITUDE][HEIGHT] = 1.0
        self.jacobian[GAMMA][PATH] = self.jacobian[GAMMA][GAMMA_OFFSET] = 1.0
        self.jacobian[ALPHA][ATTACK] = self.jacobian[ALPHA][ALPHA_OFFSET] = 1.0
        self.jacobian[PITCH_RATE][PITCHING] = self.jacobian[PITCH_RATE][GYRO_OFFSET] = 1.0

    cdef void take_in(self, const Sample* sample) noexcept nogil:
        self.sensors.read(sample)
        if self.started:
            self.compare()
            if self.net.ticks == self.span_ticks:
                self.update()
        elif self.sensors.of[VELOCITY].samples and self.sensors.of[ALTITUDE].samples:
            self.start(sample.reference)
        self.net.evaluate()

    cdef void advance(self) noexcept nogil:
        self.net.advance()
        self.mode1.advance()
        self.mode2.advance()
        self.mode3.advance()

    cdef void estimate(self, double* states) noexcept nogil:
        cdef const double* z = self.net.pitch.x
        states[VELOCITY] = self.net.speed.x[SPEED]
        states[GAMMA], states[ALTITUDE], states[PITCH_RATE] = z[PATH], z[HEIGHT], z[PITCHING]
        states[ALPHA] = self.first_alpha + z[ATTACK] if self.alpha_known else NAN
        self.mode1.estimate(states + ETA1)
        self.mode2.estimate(states + ETA1 + 2)
        self.mode3.estimate(states + ETA1 + 4)

    cdef void start(self, const double* reference) noexcept nogil:
        cdef const Sensor* of = self.sensors.of
        cdef const double* error = self.initial_error
        cdef double speed = of[VELOCITY].value, height = of[ALTITUDE].value
        self.started = True
        self.net.engage(speed, height)
        self.net.speed.start(SPEED, speed - error[VELOCITY], sqrt(of[VELOCITY].noise))
        self.net.speed.reopen(SPEED, error[VELOCITY])
        self.net.pitch.start(HEIGHT, height - error[ALTITUDE], sqrt(of[ALTITUDE].noise))
        self.net.pitch.reopen(HEIGHT, error[ALTITUDE])
        self.net.speed.x[SPEED_BIAS] = reference[VELOCITY_REF_RATE]  # the current throttle already gives this
        self.start_biased(GAMMA, PATH, GAMMA_OFFSET, reference[ALTITUDE_REF_RATE] / max(speed, 1.0))
        self.start_biased(PITCH_RATE, PITCHING, GYRO_OFFSET, 0.0)
        self.start_alpha()
        self.observe(self.mode1, 0)
        self.observe(self.mode2, 1)
        self.observe(self.mode3, 2)

    cdef void start_biased(self, int state, int unknown, int offset, double expected) noexcept nogil:
        """Initialise a state and its sensor's bias. Either may explain a reading that is not as `expected`.
        """
        cdef const Sensor* sensor = &self.sensors.of[state]
        cdef double off = sensor.value - expected if sensor.samples else 0.0
        cdef double error = self.initial_error[state]
        cdef double deviation = sqrt(max(off * off - 4.0 * sensor.noise, 0.0))
        self.net.pitch.start(unknown, expected - error, fabs(error) + 0.2 * sqrt(sensor.noise))
        self.net.pitch.reopen(unknown, deviation)
        self.net.pitch.start(offset, 0.0, deviation)

    cdef void start_alpha(self) noexcept nogil:
        """Initialise alpha at its first reading, if one ever comes. The law needs only changes in alpha."""
        cdef const Sensor* sensor = &self.sensors.of[ALPHA]
        cdef double* z = self.net.pitch.x
        if sensor.samples and not self.alpha_known:
            self.alpha_known, self.first_alpha = True, sensor.value - z[ATTACK]
            z[ATTACK] -= self.initial_error[ALPHA]
            self.net.pitch.reopen(ATTACK, self.initial_error[ALPHA])
            self.net.pitch.reopen(ALPHA_OFFSET, sqrt(sensor.noise))

    cdef void compare(self) noexcept nogil:
        cdef Sensor* of = self.sensors.of
        cdef const double* z = self.net.pitch.x
        cdef double rates[3]
        rates[0] = self.observe(self.mode1, 0)
        rates[1] = self.observe(self.mode2, 1)
        rates[2] = self.observe(self.mode3, 2)
        if not self.alpha_known:
            self.start_alpha()
        add_error(&of[VELOCITY], self.net.speed.x[SPEED])
        add_error(&of[GAMMA], z[PATH] + z[GAMMA_OFFSET])
        add_error(&of[ALTITUDE], z[HEIGHT])
        add_error(&of[ALPHA], self.first_alpha + z[ATTACK] + z[ALPHA_OFFSET])
        add_error(&of[PITCH_RATE], self.gyro.reading(rates, of[PITCH_RATE].fresh))

    cdef double observe(self, Mode mode, int index) noexcept nogil:
        """Update a mode and return its rate. The modes are trained on different ticks, to spread the work."""
        cdef int state = ETA1 + 2 * index
        cdef bint due = self.net.ticks == 1 + index % self.span_ticks
        return mode.observe(&self.sensors.of[state], &self.initial_error[state], due)

    cdef void update(self) noexcept nogil:
        cdef Sensor* of = self.sensors.of
        cdef Row* h = self.jacobian
        cdef const double* moved
        cdef double innovations[N_RIGID]
        cdef double errors[N_RIGID]
        cdef double noises[N_RIGID]
        cdef double cap
        cdef int state
        self.uncertainty.spread(&self.changes.levels)
        self.gyro.take_slopes(self.jacobian[PITCH_RATE], of[PITCH_RATE].count)
        for state in range(N_RIGID - 1, -1, -1):
            errors[state] = 0.0
            if of[state].count:
                errors[state] = of[state].error_sum / of[state].count
                noises[state] = self.sensors.mean_noise(&of[state], errors[state])
                noises[state] += self.extra_variance(state)
                self.changes.look_for_jump(state, h[state], errors[state], noises[state])
        cap = self.changes.learning_cap()
        for state in range(N_RIGID - 1, -1, -1):
            innovations[state] = 0.0
            if of[state].count and state == VELOCITY:
                innovations[state] = self.net.speed.correct(h[state], errors[state], noises[state], cap)
            elif of[state].count:
                innovations[state] = self.net.pitch.correct(h[state], errors[state], noises[state], cap)
        for state in range(N_RIGID):
            if of[state].count:
                moved = &self.net.speed.moved[0] if state == VELOCITY else &self.net.pitch.moved[0]
                of[state].residual = errors[state] - dot(h[state], moved, MOST)
            of[state].count, of[state].error_sum = 0, 0.0
        self.uncertainty.project()
        if of[ALPHA].samples * self.net.dt < 1.0:  # this early, the offset is only the first reading's noise
            self.first_alpha += self.net.pitch.x[ALPHA_OFFSET]
            self.net.pitch.x[ALPHA_OFFSET] = 0.0
        self.corrected = True
        self.changes.follow(innovations)

    cdef double extra_variance(self, int state) noexcept nogil:
        """Return the variance added to a reading by an unmodelled lag, or by noise in the modal sensors."""
        cdef const double* z = self.net.pitch.x
        cdef double total = 0.0
        cdef int i
        if state == ALPHA:
            return square(VANE_LAG_S * (z[PITCHING] - self.net.path_rate))
        if state == GAMMA:
            total = square(min(PATH_LAG_S * fabs(self.net.path_rate), MOST_PATH_LAG))
            return total * self.changes.lift_mismatch()
        for i in range(3 if state == PITCH_RATE else 0):
            total += square(z[GYRO_BY_MODE + i]) * self.sensors.of[ETA1 + 2 * i + 1].scatter
        return total / self.sensors.of[state].count
