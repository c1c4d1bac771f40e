"""The delay predictor: integrates the network over the commands that were sent but have not yet acted."""

from fcs.laws.built_in.kalman.actuators cimport Motion
from fcs.laws.built_in.kalman.network cimport (DELAY, GUST, GUST_LIFT, HEIGHT, PATH, PATH_BY_ALPHA,
                                               PATH_BY_ELEVATOR, PITCH_BY_ALPHA, PITCH_BY_ELEVATOR, PITCHING,
                                               SPEED, SPEED_BY_ELEVATOR, SPEED_BY_PHI, Network)
from fcs.types cimport ALTITUDE_REF, ELEVATOR, PHI, VELOCITY_REF


cdef inline void extrapolate(const double* reference, double time, double* ahead) noexcept nogil:
    ahead[0] = reference[0] + time * (reference[1] + 0.5 * time * reference[2])
    ahead[1] = reference[1] + time * reference[2]
    ahead[2] = reference[2]


cdef void predict(Network net, const double* reference, Forecast* ahead) noexcept nogil:
    cdef const double* z = net.pitch.x
    cdef const double* s = net.speed.x
    cdef const Motion* sent = net.actuators.now
    cdef double psi = net.psi, felt = net.elevator.position, time = max(z[DELAY], 0.0)
    cdef double lift = psi * z[PATH_BY_ALPHA], instability = psi * z[PITCH_BY_ALPHA]
    cdef double moment = psi * z[PITCH_BY_ELEVATOR], drag = psi * s[SPEED_BY_ELEVATOR]
    cdef double thrust = psi * s[SPEED_BY_PHI]
    cdef double pitch_accel = net.pitch_accel - moment * felt
    cdef double speed_rate = net.speed_rate - drag * felt - thrust * net.phi.position

    # The elevator's first and second integrals over the delay; the second is exact if it moves steadily.
    cdef double once = sent[ELEVATOR].integral - net.elevator.integral
    cdef double twice = time * (0.5 * once + time * (1.0 / 12) * (felt - sent[ELEVATOR].position))
    cdef double attack = time * (z[PITCHING] - net.path_rate + 0.5 * time * pitch_accel) + moment * twice
    ahead.pitch_rate = z[PITCHING] + time * (pitch_accel + 0.5 * instability * attack) + moment * once
    ahead.path = z[PATH] + time * (net.path_rate + 0.5 * lift * attack)
    ahead.height = z[HEIGHT] + 0.5 * time * s[SPEED] * (z[PATH] + ahead.path)
    ahead.speed = s[SPEED] + time * speed_rate + drag * once
    ahead.speed += thrust * (sent[PHI].integral - net.phi.integral)

    # A gust is gone before the vehicle could respond, so the inverse does not try to cancel it.
    ahead.speed_rate = speed_rate
    ahead.path_rate = net.path_rate + lift * attack - psi * z[PATH_BY_ELEVATOR] * felt - GUST_LIFT * z[GUST]
    ahead.pitch_accel = pitch_accel + instability * attack - z[GUST]
    extrapolate(reference + VELOCITY_REF, time, ahead.reference + VELOCITY_REF)
    extrapolate(reference + ALTITUDE_REF, time, ahead.reference + ALTITUDE_REF)
