"""Priors and process noise of the rigid rows: each weight's starting value, uncertainty and random walk."""

cimport cython

from fcs.laws.built_in.kalman.filter cimport Filter, Row
from fcs.laws.built_in.kalman.network cimport (ALPHA_OFFSET, ALPHA_SCALE, ATTACK, DELAY, GAMMA_OFFSET, GUST,
                                               GUST_LIFT, GUST_POLE, GYRO_BY_MODE, GYRO_LAG, GYRO_OFFSET,
                                               HEIGHT, N_PITCH, PATH, PATH_BIAS, PATH_BY_ALPHA,
                                               PATH_BY_ELEVATOR, PATH_BY_HEIGHT, PATH_BY_SPEED, PITCH_BIAS,
                                               PITCH_BY_ALPHA, PITCH_BY_ELEVATOR, PITCH_BY_PHI, PITCHING,
                                               SPEED, SPEED_BIAS, SPEED_BY_ALPHA, SPEED_BY_ELEVATOR,
                                               SPEED_BY_HEIGHT, SPEED_BY_PHI, SPEED_BY_SPEED, Inputs, Network)
from fcs.numerics cimport square

from fcs.laws.built_in import dnn_kalman

cdef double LONGEST_DELAY_S = dnn_kalman.LONGEST_DELAY_S
cdef double LONGEST_LAG_S = dnn_kalman.LONGEST_LAG_S
cdef double PROJECTION = 5.0  # the inverted slopes stay within this factor of their starting values
cdef double GUSTY = 1e-3  # rad/s^2

# Random walks, as the standard deviation gained in one second.
cdef double SLOPE_WALK = 0.0012  # as a share of the slope
cdef double DELAY_WALK = 5e-4
cdef double SPEED_WALK = 0.0066
cdef double SPEED_BIAS_WALK = 0.025
cdef double GAMMA_OFFSET_WALK = 1e-6
# In 1/s. It is multiplied by the alpha sensor's walk, since either explains a drift in alpha.
cdef double GYRO_OFFSET_WALK = 0.5
# These are multiplied by the gust level, which stands for everything that the network cannot explain.
cdef double GUST_PATH_WALK = 0.0025
cdef double GUST_BIAS_WALK = 0.12
cdef double GYRO_SLOPE_WALK = 0.03
# While the elevator moves, its timing is uncertain by this much, plus this fraction of the delay's variance.
cdef double LAG_ERROR_S = 0.001
cdef double DELAY_ERROR = 0.16


@cython.final
cdef class Uncertainty:
    def __init__(self, Network net not None, double span, settings):
        cdef Filter owner
        self.net, self.span, self.learning = net, span, settings.learning
        lift = self.first_lift = settings.gamma_by_alpha
        moment = self.first_moment = settings.pitch_by_elevator
        thrust = self.first_thrust = settings.speed_by_phi
        given, learnt = self.learning * settings.uncertainty, self.learning
        for owner, unknown, value, deviation in (
            (net.pitch, PATH_BIAS, 0.0, 6e-5),
            (net.pitch, PATH_BY_ALPHA, lift, given * 0.2 * lift),
            (net.pitch, PATH_BY_ELEVATOR, settings.gamma_by_elevator, given * 0.03 * lift),
            (net.pitch, PATH_BY_SPEED, 0.0, learnt * 1.2e-6),
            (net.pitch, PATH_BY_HEIGHT, 0.0, learnt * 8e-7),
            (net.pitch, PITCH_BIAS, 0.0, 0.002),
            (net.pitch, PITCH_BY_ALPHA, settings.pitch_by_alpha, given * moment),
            (net.pitch, PITCH_BY_ELEVATOR, moment, given * 0.2 * moment),
            (net.pitch, PITCH_BY_PHI, settings.pitch_by_phi, given * 0.02 * moment),
            (net.pitch, DELAY, settings.delay_s - 0.5 * net.dt, learnt * 0.014),
            (net.pitch, GYRO_BY_MODE, settings.gyro_by_modes[0], learnt * 0.005),
            (net.pitch, GYRO_BY_MODE + 1, settings.gyro_by_modes[1], learnt * 0.005),
            (net.pitch, GYRO_BY_MODE + 2, settings.gyro_by_modes[2], learnt * 0.005),
            (net.pitch, GYRO_LAG, settings.gyro_lag_s, learnt * 0.004),
            (net.speed, SPEED_BIAS, 0.0, 0.13),
            (net.speed, SPEED_BY_ALPHA, settings.speed_by_alpha, given * thrust),
            (net.speed, SPEED_BY_ELEVATOR, settings.speed_by_elevator, given * thrust),
            (net.speed, SPEED_BY_PHI, thrust, given * 0.2 * thrust),
            (net.speed, SPEED_BY_SPEED, 0.0, learnt * 3e-4),
            (net.speed, SPEED_BY_HEIGHT, 0.0, learnt * 1e-3),
        ):
            owner.start(unknown, value, deviation)

    cdef void spread(self, const Disturbances* levels) noexcept nogil:
        """Propagate both covariances over the span that has just been flown."""
        cdef Inputs mean = self.net.close_span()
        self.linearise_pitch(&mean)
        self.linearise_speed(&mean)
        self.net.pitch.propagate()
        self.net.speed.propagate()
        self.add_walks(&mean, levels)

    cdef void linearise_pitch(self, const Inputs* mean) noexcept nogil:
        cdef const double* z = self.net.pitch.x
        cdef Row* step = self.net.pitch.step
        cdef double span = self.span, gain = span * self.net.psi, climb = span * self.net.speed.x[SPEED]
        cdef double flattening = 1.0 - square(mean.alpha / ALPHA_SCALE)  # the sigmoid's slope
        cdef int k
        step[PATH][ATTACK] = gain * flattening * z[PATH_BY_ALPHA]
        step[PATH][GUST] = span * GUST_LIFT
        step[PATH][PATH_BIAS] = gain
        step[PATH][PATH_BY_ALPHA] = gain * mean.alpha
        step[PATH][PATH_BY_ELEVATOR] = gain * mean.elevator
        step[PATH][PATH_BY_SPEED] = gain * self.net.faster
        step[PATH][PATH_BY_HEIGHT] = gain * self.net.higher
        step[PITCHING][ATTACK] = gain * flattening * z[PITCH_BY_ALPHA]
        step[PITCHING][GUST] = span
        step[PITCHING][PITCH_BIAS] = gain
        step[PITCHING][PITCH_BY_ALPHA] = gain * mean.alpha
        step[PITCHING][PITCH_BY_ELEVATOR] = gain * mean.elevator
        step[PITCHING][PITCH_BY_PHI] = gain * mean.phi
        step[PITCHING][DELAY] = -gain * z[PITCH_BY_ELEVATOR] * mean.elevator_rate
        step[GUST][GUST] = 1.0 / (1.0 + GUST_POLE * span) - 1.0
        for k in range(N_PITCH):  # h' = V gamma and alpha' = Q - gamma', by the trapezoidal rule
            step[HEIGHT][k] = 0.5 * climb * step[PATH][k]
            step[ATTACK][k] = 0.5 * span * step[PITCHING][k] - step[PATH][k]
        step[HEIGHT][PATH] += climb
        step[ATTACK][PITCHING] += span

    cdef void linearise_speed(self, const Inputs* mean) noexcept nogil:
        cdef double* step = self.net.speed.step[SPEED]
        cdef double gain = self.span * self.net.psi
        step[SPEED_BIAS] = gain
        step[SPEED_BY_ALPHA] = gain * mean.alpha
        step[SPEED_BY_PHI] = gain * mean.phi
        step[SPEED_BY_ELEVATOR] = gain * mean.elevator
        step[SPEED_BY_SPEED] = gain * self.net.faster
        step[SPEED_BY_HEIGHT] = gain * self.net.higher

    cdef void add_walks(self, const Inputs* mean, const Disturbances* levels) noexcept nogil:
        """Add process noise. To prevent drift, the speed slopes get none, and the others get none in gusts.
        """
        cdef Row* P = self.net.pitch.P
        cdef Row* S = self.net.speed.P
        cdef double span = self.span, gust = levels.gust, moment = self.net.pitch.x[PITCH_BY_ELEVATOR]
        cdef double walk = span * self.learning * square(SLOPE_WALK) / (1.0 + square(gust / square(GUSTY)))
        cdef double timing = square(LAG_ERROR_S) + DELAY_ERROR * P[DELAY][DELAY]
        cdef int k
        P[PATH][PATH] += span * gust * square(GUST_PATH_WALK)
        P[PITCHING][PITCHING] += span * timing * square(moment * mean.elevator_rate)
        P[GUST][GUST] += gust * (1.0 - square(1.0 + self.net.pitch.step[GUST][GUST]))
        P[PATH_BIAS][PATH_BIAS] += span * levels.lift
        P[PITCH_BIAS][PITCH_BIAS] += span * gust * square(GUST_BIAS_WALK)
        P[GAMMA_OFFSET][GAMMA_OFFSET] += span * square(GAMMA_OFFSET_WALK)
        P[ALPHA_OFFSET][ALPHA_OFFSET] += span * levels.vane
        P[GYRO_OFFSET][GYRO_OFFSET] += span * levels.vane * square(GYRO_OFFSET_WALK)
        for k in range(GYRO_BY_MODE, GYRO_BY_MODE + 3):
            P[k][k] += span * self.learning * gust * square(GYRO_SLOPE_WALK)
        P[DELAY][DELAY] += span * self.learning * square(DELAY_WALK)
        P[PATH_BY_ALPHA][PATH_BY_ALPHA] += walk * square(self.first_lift)
        P[PITCH_BY_ALPHA][PITCH_BY_ALPHA] += walk * square(self.first_moment)
        P[PITCH_BY_ELEVATOR][PITCH_BY_ELEVATOR] += walk * square(moment)
        S[SPEED][SPEED] += span * square(SPEED_WALK)
        S[SPEED_BIAS][SPEED_BIAS] += span * square(SPEED_BIAS_WALK)

    cdef void project(self) noexcept nogil:
        """Keep the weights where the inverse exists, and the delays within the stored history."""
        cdef double lift = self.first_lift, moment = self.first_moment, thrust = self.first_thrust
        self.net.pitch.confine(DELAY, -self.net.dt, LONGEST_DELAY_S)
        self.net.pitch.confine(GYRO_LAG, -0.002, LONGEST_LAG_S)
        self.net.pitch.confine(PATH_BY_ALPHA, lift / PROJECTION, lift * PROJECTION)
        self.net.pitch.confine(PITCH_BY_ELEVATOR, moment / PROJECTION, moment * PROJECTION)
        self.net.speed.confine(SPEED_BY_PHI, thrust / PROJECTION, thrust * PROJECTION)
