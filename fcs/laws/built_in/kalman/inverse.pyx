"""The dynamic inverse (21), on the forecast and the learnt slopes. Commands are changes since engagement."""

cimport cython
from libc.math cimport fabs

from fcs.laws.built_in.kalman.actuators cimport Motion
from fcs.laws.built_in.kalman.network cimport (PATH, PATH_BY_ALPHA, PATH_BY_ELEVATOR, PATH_BY_HEIGHT,
                                               PATH_BY_SPEED, PITCH_BY_ALPHA, PITCH_BY_ELEVATOR, SPEED,
                                               SPEED_BY_ELEVATOR, SPEED_BY_PHI, Network)
from fcs.laws.built_in.kalman.predictor cimport Forecast
from fcs.numerics cimport clip, sine_cosine
from fcs.types cimport (ALTITUDE_REF, ALTITUDE_REF_ACCEL, ALTITUDE_REF_RATE, ELEVATOR, PHI, VELOCITY_REF,
                        VELOCITY_REF_ACCEL, VELOCITY_REF_RATE)

TONES_RAD_S = 3.8, 7.4  # two, so that the slopes by alpha and by the elevator can be told apart
cdef double FADE_S = 0.5  # the probe's fade time
cdef double PATH_KNOWN = 2e-5  # rad; the gamma loop's gain is reduced while gamma is more uncertain than this
cdef double ENGINE_SPEED_UP = 3.5
cdef double SLEW_S = 0.08  # an elevator that would need longer to reach its command is saturated
cdef double LEAST_GAIN_SCALE = 0.6
cdef double RECOVERY_S = 5.0
cdef double REACH_S = 0.003  # the throttle compensates for the drag of the elevator's position this far ahead


@cython.final
cdef class Inverse:
    def __init__(self, Network net not None, gains):
        self.net, self.gains, self.gain_scale = net, gains, 1.0
        own = net.actuators.frequency[PHI]
        self.engine_rad_s = clip(0.5 / net.dt, own, ENGINE_SPEED_UP * own)
        for i, frequency in enumerate(TONES_RAD_S):
            self.tones[i][0] = 1.0
            sine_cosine(frequency * net.dt, &self.turns[i][1], &self.turns[i][0])

    cdef double elevator(self, const Forecast* ahead, bint probing) noexcept nogil:
        """Return the elevator command from the nested altitude, gamma, alpha and pitch-rate loops."""
        cdef const Gains* k = &self.gains
        cdef const double* z = self.net.pitch.x
        cdef const double* ref = ahead.reference
        cdef double psi = self.net.psi, per_speed = 1.0 / self.net.speed.x[SPEED]
        cdef double per_moment = 1.0 / (psi * z[PITCH_BY_ELEVATOR])
        cdef double climb = ref[ALTITUDE_REF_RATE] * per_speed
        cdef double below = (ref[ALTITUDE_REF] - ahead.height) * per_speed
        cdef double path = climb + self.gain_scale * k.k_altitude * below
        cdef double trust = PATH_KNOWN * PATH_KNOWN / (PATH_KNOWN * PATH_KNOWN + self.net.pitch.P[PATH][PATH])
        cdef double path_rate = (ref[ALTITUDE_REF_ACCEL] - ref[VELOCITY_REF_RATE] * path) * per_speed
        trust *= self.gain_scale
        path_rate += trust * (k.k_altitude * (climb - ahead.path) + k.k_gamma * (path - ahead.path))

        # The steady-state lift is that of alpha plus that of the elevator which trims it.
        cdef double trimming = -psi * z[PATH_BY_ELEVATOR] * per_moment
        cdef double turning = ahead.path_rate + trimming * ahead.pitch_accel
        cdef double lift = psi * max(z[PATH_BY_ALPHA] + trimming * z[PITCH_BY_ALPHA], 0.5 * z[PATH_BY_ALPHA])
        cdef double gaining = psi * (
            z[PATH_BY_SPEED] * ref[VELOCITY_REF_RATE] + z[PATH_BY_HEIGHT] * ref[ALTITUDE_REF_RATE]
        )
        cdef double attack_rate = (self.gain_scale * k.k_alpha * (path_rate - turning) - gaining) / lift
        cdef double pitch_rate = turning + attack_rate
        cdef double pitch_accel = k.k_pitch_rate * (pitch_rate - ahead.pitch_rate) + self.probe(probing)
        cdef double elevator = (pitch_accel - ahead.pitch_accel) * per_moment
        self.back_off(elevator)
        return elevator

    cdef void back_off(self, double elevator) noexcept nogil:
        """Reduce the outer gains while the elevator is rate-limited, since its lag would destabilise them."""
        cdef double reach = SLEW_S * self.net.actuators.fastest[ELEVATOR]
        if fabs(elevator - self.net.actuators.now[ELEVATOR].position) > reach:
            self.gain_scale = LEAST_GAIN_SCALE
        elif self.gain_scale < 1.0:
            self.gain_scale = min(1.0, self.gain_scale + self.net.dt / RECOVERY_S)

    cdef double phi(self, const Forecast* ahead, double elevator) noexcept nogil:
        """Return the throttle command. It overdrives the nominal engine, so that thrust responds faster."""
        cdef const double* s = self.net.speed.x
        cdef const double* ref = ahead.reference
        cdef const Motion* sent = self.net.actuators.now
        cdef double own = self.net.actuators.frequency[PHI], fast = self.engine_rad_s, psi = self.net.psi
        cdef double reach = REACH_S * self.net.actuators.fastest[ELEVATOR]
        cdef double speed_rate = ref[VELOCITY_REF_RATE] + 1.4 / fast * ref[VELOCITY_REF_ACCEL]
        speed_rate += self.gains.k_velocity * (ref[VELOCITY_REF] - ahead.speed)
        elevator = clip(elevator, sent[ELEVATOR].position - reach, sent[ELEVATOR].position + reach)
        cdef double wanted = speed_rate - ahead.speed_rate - psi * s[SPEED_BY_ELEVATOR] * elevator
        wanted /= psi * s[SPEED_BY_PHI]
        cdef double push = fast * fast * (wanted - sent[PHI].position) - 1.4 * (fast - own) * sent[PHI].rate
        return sent[PHI].position + push / (own * own)

    cdef double probe(self, bint probing) noexcept nogil:
        """Return the probing pitch acceleration, which excites the vehicle for learning."""
        cdef double fade = self.net.dt * (1.0 / FADE_S)
        cdef double* tone
        cdef double* turn
        cdef int i
        self.strength = clip(self.strength + (fade if probing else -fade), 0.0, 1.0)
        for i in range(2):
            tone, turn = self.tones[i], self.turns[i]
            tone[0], tone[1] = tone[0] * turn[0] - tone[1] * turn[1], tone[1] * turn[0] + tone[0] * turn[1]
        return self.gains.probe * self.strength * (self.tones[0][1] + 0.5 * self.tones[1][1])
