"""Change detection: raises the variance of whatever a jump may have changed, and tracks disturbance levels.
"""

cimport cython
from libc.math cimport fabs

from fcs.laws.built_in.kalman.filter cimport Row
from fcs.laws.built_in.kalman.network cimport (ALPHA_OFFSET, GAMMA_OFFSET, GUST, GYRO_OFFSET, HEIGHT, N_PITCH,
                                               N_SPEED, PITCH_BIAS, PITCH_BY_ALPHA, PITCH_BY_ELEVATOR,
                                               PITCH_BY_PHI, PITCHING, SPEED, SPEED_BIAS, SPEED_BY_ALPHA,
                                               SPEED_BY_ELEVATOR, SPEED_BY_PHI, Network)
from fcs.laws.built_in.kalman.uncertainty cimport GUSTY, Disturbances
from fcs.numerics cimport clip, square
from fcs.types cimport ALPHA, ALTITUDE, GAMMA, PITCH_RATE, VELOCITY

cdef double JUMP = 7.2  # standard deviations of one span's error
cdef double LEAST_PITCH_JUMP = 2e-4  # rad/s
cdef double SPEED_DRIFT = 4.2  # standard deviations of the low-passed error
cdef double ALERT_S = 0.5  # the learning rate is uncapped for this long after damage
cdef double AGAIN_S = 0.1  # further jumps in pitch are ignored for this long
cdef double CAP = 16.0  # 1/s; if a weight's variance fell faster, it would converge early on a wrong value
# Probing stops once a slope's relative standard deviation is below this, and restarts at twice this.
cdef double PITCH_KNOWN = 0.025
cdef double SPEED_KNOWN = 0.015

# The changes that a jump may indicate, as standard deviations.
cdef double DAMAGE = 0.32  # as a fraction of the elevator's moment
cdef double DAMAGE_DRAG = 1.8  # as a fraction of the elevator's drag
cdef double PUSH = 1.8  # ft/s^2
cdef double PUSH_AGE_S = 0.49  # how long a change in force may have acted before it was detected

# Gust levels are in rad/s^2. The others are random walks per second: of the lift in rad/s, and of the alpha
# sensor's bias in rad.
cdef double FIRST_GUST = 0.0019
cdef double LEAST_GUST = 1e-4
cdef double MOST_GUST = 0.27
cdef double LEAST_LIFT = 6e-6
cdef double MOST_LIFT = 1.2e-4
cdef double LEAST_VANE = 8e-6
cdef double MOST_VANE = 3e-4
cdef double GUST_RATE = 2.1  # 1/s: how fast each variance adapts to its errors
cdef double WANDER_RATE = 3.5
# A random walk shrinks while its squared errors are under this many times their expected value.
cdef double CALM = 2.1
cdef double GUST_TREND_S = 0.02
cdef double TREND_S = 0.1


cdef inline double excess(double* trend, double innovation, double span, double memory_s) noexcept nogil:
    """Return the squared low-passed error, divided by its expected value for white errors."""
    cdef double share = span / max(memory_s, span)
    trend[0] += share * (innovation - trend[0])
    return trend[0] * trend[0] * (2.0 - share) / share


cdef inline double grown(double level, double growth, double least, double most) noexcept nogil:
    return clip(level * clip(1.0 + growth, 0.5, 2.0), least * least, most * most)


@cython.final
cdef class Changes:
    def __init__(self, Network net not None, double span, double learning, double first_elevator):
        self.net, self.span, self.learning, self.first_elevator = net, span, learning, first_elevator
        self.levels = Disturbances(square(FIRST_GUST), square(LEAST_LIFT), square(LEAST_VANE))
        net.pitch.start(GUST, 0.0, FIRST_GUST)

    cdef void look_for_jump(self, int state, const double* h, double error, double noise) noexcept nogil:
        """Test this state's sensor for a jump. The sensor reads h x, and `error` is its innovation."""
        cdef double beyond = error * error / (JUMP * JUMP) - noise
        if beyond < 0.0:
            return
        cdef double variance = (
            self.net.speed.variance_of(h) if state == VELOCITY else self.net.pitch.variance_of(h)
        )
        if state == PITCH_RATE:
            # Until the gyro's couplings are known they could explain any error, but so could damage.
            if beyond > self.net.pitch.P[PITCHING][PITCHING] + self.net.pitch.P[GYRO_OFFSET][GYRO_OFFSET]:
                self.suspect_damage(error, beyond > variance)
        elif beyond < variance:
            return
        elif state == VELOCITY:
            self.net.speed.reopen(SPEED, error)
            self.suspect_force_step()
        elif state == ALPHA:  # no force can step alpha, gamma or altitude, so the sensor itself has jumped
            self.net.pitch.reopen(ALPHA_OFFSET, error)
        elif state == GAMMA:
            self.net.pitch.reopen(GAMMA_OFFSET, error)
        elif state == ALTITUDE:
            self.net.pitch.reopen(HEIGHT, error)

    cdef void suspect_damage(self, double error, bint certain) noexcept nogil:
        """Allow for a weakened elevator, which also loses the same fraction of its trim moment."""
        cdef double moment = DAMAGE * self.net.pitch.x[PITCH_BY_ELEVATOR], learning = self.learning
        if self.damaged_s > ALERT_S - AGAIN_S or fabs(error) < LEAST_PITCH_JUMP:
            return
        self.damaged_s = self.pushed_s = ALERT_S
        self.certain = certain
        self.choose_what_learns()
        self.net.pitch.reopen_together(
            PITCH_BY_ELEVATOR, learning * moment, PITCH_BIAS, moment * self.first_elevator
        )
        self.net.pitch.reopen(PITCHING, error)
        self.net.speed.reopen(SPEED_BIAS, PUSH)
        self.net.speed.reopen(SPEED_BY_ELEVATOR, learning * DAMAGE_DRAG * self.net.speed.x[SPEED_BY_ELEVATOR])

    cdef void suspect_force_step(self) noexcept nogil:
        """Allow for a step in thrust or drag."""
        if self.pushed_s <= 0.0:
            self.pushed_s = ALERT_S
            self.net.speed.reopen_together(SPEED_BIAS, PUSH, SPEED, PUSH * PUSH_AGE_S)

    cdef double lift_mismatch(self) noexcept nogil:
        """Return 0 while gamma behaves as the network predicts, rising towards 1 when it does not."""
        return 1.0 - square(LEAST_LIFT) / self.levels.lift

    cdef double learning_cap(self) noexcept nogil:
        return 2.0 if self.certain and self.damaged_s > 0.0 else CAP * self.span  # 2 means no cap

    cdef void follow(self, const double* innovations) noexcept nogil:
        """Adapt the disturbance levels to the five rigid states' `innovations`, in standard deviations."""
        cdef double span = self.span
        cdef double gust = excess(&self.gust_trend, innovations[PITCH_RATE], span, GUST_TREND_S) - 1.0
        cdef double lift = excess(&self.lift_trend, innovations[GAMMA], span, TREND_S) - CALM
        cdef double vane = excess(&self.vane_trend, innovations[ALPHA], span, TREND_S) - CALM
        self.levels.gust = grown(self.levels.gust, span * GUST_RATE * gust, LEAST_GUST, MOST_GUST)
        self.levels.lift = grown(self.levels.lift, span * WANDER_RATE * lift, LEAST_LIFT, MOST_LIFT)
        self.levels.vane = grown(self.levels.vane, span * WANDER_RATE * vane, LEAST_VANE, MOST_VANE)
        if excess(&self.speed_trend, innovations[VELOCITY], span, TREND_S) > SPEED_DRIFT * SPEED_DRIFT:
            self.suspect_force_step()
        self.damaged_s -= span
        self.pushed_s -= span
        self.choose_what_learns()

    cdef void choose_what_learns(self) noexcept nogil:
        """Probe while the pitch slopes are uncertain, and freeze the slopes that are known.

        Without the probe the actuators only react to gusts and noise, and the slopes would drift.
        """
        cdef const Row* P = self.net.pitch.P
        cdef const Row* S = self.net.speed.P
        cdef double by_alpha = P[PITCH_BY_ALPHA][PITCH_BY_ALPHA] / 4  # that slope is about twice the other
        cdef double pitch = max(P[PITCH_BY_ELEVATOR][PITCH_BY_ELEVATOR], by_alpha)
        cdef double speed = max(S[SPEED_BY_PHI][SPEED_BY_PHI], S[SPEED_BY_ELEVATOR][SPEED_BY_ELEVATOR] / 25)
        cdef double known = square(PITCH_KNOWN * self.net.pitch.x[PITCH_BY_ELEVATOR])
        self.probing = pitch > (known if self.probing else 4.0 * known)
        self.net.pitch.first_held, self.net.speed.first_held = N_PITCH, N_SPEED
        if self.damaged_s <= 0.0 and not self.probing and self.levels.gust > square(GUSTY):
            self.net.pitch.first_held = PITCH_BY_PHI
        if self.damaged_s <= 0.0 and speed < square(SPEED_KNOWN * self.net.speed.x[SPEED_BY_PHI]):
            self.net.speed.first_held = SPEED_BY_ALPHA
