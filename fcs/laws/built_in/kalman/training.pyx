"""Compares the readings with the network on each tick, and corrects it on their mean errors once a span."""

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
# By so much these sensors may lag, so each is trusted less while its state moves.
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
        self.seen_by[VELOCITY][SPEED] = self.seen_by[ALTITUDE][HEIGHT] = 1.0
        self.seen_by[GAMMA][PATH] = self.seen_by[GAMMA][GAMMA_OFFSET] = 1.0
        self.seen_by[ALPHA][ATTACK] = self.seen_by[ALPHA][ALPHA_OFFSET] = 1.0
        self.seen_by[PITCH_RATE][PITCHING] = self.seen_by[PITCH_RATE][GYRO_OFFSET] = 1.0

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
        self.net.speed.x[SPEED_BIAS] = reference[VELOCITY_REF_RATE]  # the throttle as found already gives it
        self.start_biased(GAMMA, PATH, GAMMA_OFFSET, reference[ALTITUDE_REF_RATE] / max(speed, 1.0))
        self.start_biased(PITCH_RATE, PITCHING, GYRO_OFFSET, 0.0)
        self.start_alpha()
        self.watch(self.mode1, 0)
        self.watch(self.mode2, 1)
        self.watch(self.mode3, 2)

    cdef void start_biased(self, int state, int unknown, int offset, double expected) noexcept nogil:
        """If a reading is not what the reference would give, the vehicle or the sensor is off."""
        cdef const Sensor* sensor = &self.sensors.of[state]
        cdef double off = sensor.value - expected if sensor.samples else 0.0
        cdef double error = self.initial_error[state]
        cdef double doubt = sqrt(max(off * off - 4.0 * sensor.noise, 0.0))
        self.net.pitch.start(unknown, expected - error, fabs(error) + 0.2 * sqrt(sensor.noise))
        self.net.pitch.reopen(unknown, doubt)
        self.net.pitch.start(offset, 0.0, doubt)

    cdef void start_alpha(self) noexcept nogil:
        """The law needs only alpha's changes, so this sensor may come late, or never."""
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
        rates[0] = self.watch(self.mode1, 0)
        rates[1] = self.watch(self.mode2, 1)
        rates[2] = self.watch(self.mode3, 2)
        if not self.alpha_known:
            self.start_alpha()
        add_error(&of[VELOCITY], self.net.speed.x[SPEED])
        add_error(&of[GAMMA], z[PATH] + z[GAMMA_OFFSET])
        add_error(&of[ALTITUDE], z[HEIGHT])
        add_error(&of[ALPHA], self.first_alpha + z[ATTACK] + z[ALPHA_OFFSET])
        add_error(&of[PITCH_RATE], self.gyro.reading(rates, of[PITCH_RATE].fresh))

    cdef double watch(self, Mode mode, int index) noexcept nogil:
        """Returns the mode's rate. The modes are trained on different ticks, to spread the work."""
        cdef int state = ETA1 + 2 * index
        cdef bint due = self.net.ticks == 1 + index % self.span_ticks
        return mode.watch(&self.sensors.of[state], &self.initial_error[state], due)

    cdef void update(self) noexcept nogil:
        cdef Sensor* of = self.sensors.of
        cdef Row* h = self.seen_by
        cdef const double* moved
        cdef double surprises[N_RIGID]
        cdef double errors[N_RIGID]
        cdef double noises[N_RIGID]
        cdef double cap
        cdef int state
        self.uncertainty.spread(&self.changes.levels)
        self.gyro.take_slopes(self.seen_by[PITCH_RATE], of[PITCH_RATE].count)
        for state in range(N_RIGID - 1, -1, -1):
            errors[state] = 0.0
            if of[state].count:
                errors[state] = of[state].error_sum / of[state].count
                noises[state] = self.sensors.mean_noise(&of[state], errors[state]) + self.doubt(state)
                self.changes.look_for_jump(state, h[state], errors[state], noises[state])
        cap = self.changes.learning_cap()
        for state in range(N_RIGID - 1, -1, -1):
            surprises[state] = 0.0
            if of[state].count and state == VELOCITY:
                surprises[state] = self.net.speed.correct(h[state], errors[state], noises[state], cap)
            elif of[state].count:
                surprises[state] = self.net.pitch.correct(h[state], errors[state], noises[state], cap)
        for state in range(N_RIGID):
            if of[state].count:
                moved = &self.net.speed.moved[0] if state == VELOCITY else &self.net.pitch.moved[0]
                of[state].residual = errors[state] - dot(h[state], moved, MOST)
            of[state].count, of[state].error_sum = 0, 0.0
        self.uncertainty.project()
        if of[ALPHA].samples * self.net.dt < 1.0:  # so far this offset is the noise of the first reading
            self.first_alpha += self.net.pitch.x[ALPHA_OFFSET]
            self.net.pitch.x[ALPHA_OFFSET] = 0.0
        self.corrected = True
        self.changes.follow(surprises)

    cdef double doubt(self, int state) noexcept nogil:
        """A further variance for a reading: from a lag that is not modelled, or from the modes' sensors."""
        cdef const double* z = self.net.pitch.x
        cdef double total = 0.0
        cdef int i
        if state == ALPHA:
            return square(VANE_LAG_S * (z[PITCHING] - self.net.path_rate))
        if state == GAMMA:
            total = square(min(PATH_LAG_S * fabs(self.net.path_rate), MOST_PATH_LAG))
            return total * self.changes.lift_trouble()
        for i in range(3 if state == PITCH_RATE else 0):
            total += square(z[GYRO_BY_MODE + i]) * self.sensors.of[ETA1 + 2 * i + 1].scatter
        return total / self.sensors.of[state].count
