"""The laws that `dnn` is compared with. Both regulate about the point at which they engage."""

cimport cython
from libc.stdint cimport int64_t

from fcs.laws.law cimport Law
from fcs.types cimport (ALPHA, ALTITUDE, ALTITUDE_REF, ALTITUDE_REF_ACCEL, ALTITUDE_REF_RATE, ELEVATOR, GAMMA,
                        N_INPUTS, PHI, PITCH_RATE, VELOCITY, VELOCITY_REF, VELOCITY_REF_RATE, Sample)


cdef enum:
    RIGID = 5
    FED_BACK = 7


cdef class Regulator(Law):
    """Tracks the rigid states' errors. With no predictor, a missing measurement leaves its error unchanged.
    """

    cdef unsigned int seen
    cdef double speed, alpha0
    cdef double error[RIGID]  # V - V_r, gamma - hdot_r / V, h - h_r, alpha - alpha0, Q
    cdef double wanted[N_INPUTS]

    cdef bint observe(self, const Sample* sample) noexcept nogil:
        cdef double target[RIGID]
        cdef int i
        if sample.valid >> VELOCITY & 1:
            self.speed = max(sample.state[VELOCITY], 1.0)
        if (sample.valid & ~self.seen) >> ALPHA & 1:
            self.alpha0 = sample.state[ALPHA]
        self.seen |= sample.valid
        if self.seen & self.needed != self.needed:
            return False
        target[VELOCITY] = sample.reference[VELOCITY_REF]
        target[GAMMA] = sample.reference[ALTITUDE_REF_RATE] / self.speed
        target[ALTITUDE] = sample.reference[ALTITUDE_REF]
        target[ALPHA] = self.alpha0
        target[PITCH_RATE] = 0.0
        for i in range(RIGID):
            if sample.valid >> i & 1:
                self.error[i] = sample.state[i] - target[i]
        return True

    cdef inline bint in_range(self, int which) noexcept nogil:
        """Return whether this actuator's command is in range. If it is not, the integrators stop."""
        return self.minimum[which] <= self.wanted[which] <= self.maximum[which]


@cython.final
cdef class Lqr(Regulator):
    cdef double gain[N_INPUTS][FED_BACK]
    cdef double thrust_gain
    cdef double integral[2]

    def __init__(self, session, gain, thrust_gain):
        Law.__init__(self, session)
        self.gain = gain
        self.thrust_gain = thrust_gain

    def adopt(self, Lqr retuned not None):
        """Take the gains of `retuned`, keeping the integrators' contribution to the command unchanged."""
        cdef int i, j
        for i in range(N_INPUTS):
            for j in range(RIGID, FED_BACK):
                self.engaged[i] += (retuned.gain[i][j] - self.gain[i][j]) * self.integral[j - RIGID]
        self.gain, self.thrust_gain = retuned.gain, retuned.thrust_gain

    cdef void step(self, int64_t tick, const Sample* sample, double* command) noexcept nogil:
        cdef int i, j
        if not self.observe(sample):
            return
        for i in range(N_INPUTS):
            self.wanted[i] = self.engaged[i]
            for j in range(FED_BACK):
                self.wanted[i] -= self.gain[i][j] * (self.error[j] if j < RIGID else self.integral[j - RIGID])
        self.wanted[PHI] += sample.reference[VELOCITY_REF_RATE] / self.thrust_gain
        for i in range(N_INPUTS):
            command[i] = self.wanted[i]
            if self.in_range(i):
                self.integral[i] += self.dt * self.error[VELOCITY if i == PHI else ALTITUDE]


cdef struct Model:  # slopes at the design trim
    double speed_by_gamma
    double speed_by_alpha
    double speed_by_phi
    double speed_by_elevator
    double gamma_by_alpha
    double pitch_by_alpha
    double pitch_by_phi
    double pitch_by_elevator

cdef struct Steps:
    double k_velocity
    double k_altitude
    double k_gamma
    double k_alpha
    double k_pitch_rate
    double adapt_velocity
    double adapt_gamma
    double adapt_pitch_rate
    double alpha_filter_rad_s
    double pitch_filter_rad_s


@cython.final
cdef class Backstepping(Regulator):
    """The throttle controls V; the elevator controls h, gamma, alpha and Q. Three adaptive biases absorb
    model error."""

    cdef Model model
    cdef Steps k
    cdef double alpha_command, pitch_command
    cdef double speed_bias, gamma_bias, pitch_bias

    def __init__(self, session, model, steps):
        Law.__init__(self, session)
        self.model = model
        self.k = steps

    def adopt(self, Backstepping retuned not None):
        self.k = retuned.k

    cdef void step(self, int64_t tick, const Sample* sample, double* command) noexcept nogil:
        if not self.observe(sample):
            return
        cdef const Model* m = &self.model
        cdef const Steps* k = &self.k
        cdef const double* ref = &sample.reference[0]
        cdef const double* e = self.error
        cdef double gamma = e[GAMMA] + ref[ALTITUDE_REF_RATE] / self.speed
        cdef double gamma_rate = m.gamma_by_alpha * e[ALPHA] + self.gamma_bias

        # Each step picks the next state's command. First-order filters differentiate the alpha and Q
        # commands.
        cdef double z_gamma = e[GAMMA] + k.k_altitude * e[ALTITUDE] / self.speed
        cdef double turn = (
            (ref[ALTITUDE_REF_ACCEL] - ref[VELOCITY_REF_RATE] * (gamma - z_gamma)) / self.speed
            - k.k_altitude * e[GAMMA]
        )
        cdef double alpha = (turn - k.k_gamma * z_gamma - self.gamma_bias) / m.gamma_by_alpha
        cdef double alpha_rate = min(k.alpha_filter_rad_s, 1.0 / self.dt) * (alpha - self.alpha_command)
        cdef double z_alpha = e[ALPHA] - self.alpha_command
        cdef double pitch = alpha_rate + gamma_rate - k.k_alpha * z_alpha - m.gamma_by_alpha * z_gamma
        cdef double pitch_rate = min(k.pitch_filter_rad_s, 1.0 / self.dt) * (pitch - self.pitch_command)
        cdef double z_pitch = e[PITCH_RATE] - self.pitch_command

        # What both actuators together must add to the rates of V and Q.
        cdef double speed_demand = (
            ref[VELOCITY_REF_RATE] - k.k_velocity * e[VELOCITY]
            - m.speed_by_gamma * gamma - m.speed_by_alpha * e[ALPHA] - self.speed_bias
        )
        cdef double pitch_demand = (
            pitch_rate - k.k_pitch_rate * z_pitch - z_alpha - m.pitch_by_alpha * e[ALPHA] - self.pitch_bias
        )
        cdef double determinant = m.speed_by_phi * m.pitch_by_elevator - m.speed_by_elevator * m.pitch_by_phi
        self.wanted[PHI] = (
            speed_demand * m.pitch_by_elevator - pitch_demand * m.speed_by_elevator
        ) / determinant
        self.wanted[ELEVATOR] = (pitch_demand * m.speed_by_phi - speed_demand * m.pitch_by_phi) / determinant
        cdef int i
        for i in range(N_INPUTS):
            self.wanted[i] += self.engaged[i]
            command[i] = self.wanted[i]

        self.alpha_command += self.dt * alpha_rate
        self.pitch_command += self.dt * pitch_rate
        if self.in_range(PHI):
            self.speed_bias += self.dt * k.adapt_velocity * e[VELOCITY]
        if self.in_range(ELEVATOR):
            self.gamma_bias += self.dt * k.adapt_gamma * z_gamma
            self.pitch_bias += self.dt * k.adapt_pitch_rate * z_pitch
