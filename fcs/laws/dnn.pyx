"""The network (5), its learning laws (15) and (17), and the inverse (21). See docs/control.md."""

cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fcs.laws.law cimport Law
from fcs.numerics cimport clip, sigmoids
from fcs.types cimport (ALL_VALID, ALTITUDE, ALTITUDE_REF, ALTITUDE_REF_ACCEL, ALTITUDE_REF_RATE, ELEVATOR,
                        GAMMA, N_STATES, PHI, PITCH_RATE, VELOCITY, VELOCITY_REF, VELOCITY_REF_ACCEL,
                        VELOCITY_REF_RATE, Sample)


cdef enum:
    LANES = 12  # N_STATES, padded with zeros to whole SIMD registers
    LEAK_EVERY = 64  # ticks; leakage is too slow to be worth paying for on each

# With the error bounded, no choice of gains can take a weight to infinity.
cdef double LARGEST_ERROR = 1e9

cdef struct Network:
    double a[LANES]
    double b[LANES]
    double m1
    double m2
    double k
    double phi_slope[LANES]
    double psi_slope[LANES]
    double sees_phi[LANES]  # 1 where that element of Psi is not zero
    double sees_elevator[LANES]
    double injection[LANES]  # L
    double weight_rate[LANES]  # eta p b
    double beta_rate[LANES]  # lambda p b
    double beta_low[LANES]
    double beta_high[LANES]
    double initial_error[LANES]
    double drag_slope
    double lag_s
    double leakage_per_s
    bint centred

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
    cdef Network net
    cdef Gains gains
    cdef bint one_slope
    cdef unsigned int seen
    cdef int elevator_row
    cdef double lagged_phi
    cdef double u0[2]
    cdef double x0[LANES]
    cdef double estimate[LANES]
    cdef double columns[N_STATES][LANES]  # W, transposed so that sums over j vectorise in order
    cdef double beta[LANES]
    cdef double first_columns[N_STATES][LANES]
    cdef double first_beta[LANES]
    cdef unsigned int steps
    # Of the current tick:
    cdef double y[LANES]
    cdef double e[LANES]
    cdef double phi[LANES]
    cdef double psi[LANES]
    cdef double f[LANES]

    def __init__(self, session, network, gains, weights, beta):
        Law.__init__(self, session)
        self.net = {key: [*value, 0.0] if type(value) is list else value for key, value in network.items()}
        self.gains = gains
        self.columns = [[*column, 0.0] for column in zip(*weights)]
        self.beta = [*beta, 0.0]
        self.first_columns = self.columns
        self.first_beta = self.beta
        self.one_slope = network["phi_slope"] == network["psi_slope"]
        self.elevator_row = PITCH_RATE if self.gains.cascade else ALTITUDE
        self.needed = 1 << VELOCITY | 1 << ALTITUDE | (1 << GAMMA | 1 << PITCH_RATE) * self.gains.cascade
        if self.net.centred:
            self.u0 = session.actuators

    @property
    def weights(self):
        return [[self.columns[j][i] for j in range(N_STATES)] for i in range(N_STATES)]

    @property
    def betas(self):
        return [self.beta[i] for i in range(N_STATES)]

    cdef void step(self, int64_t tick, const Sample* sample, double* command) noexcept nogil:
        cdef int i
        if sample.valid & ~self.seen:
            self.engage(sample)
        self.observe(sample.state, sample.valid)
        if self.flying():
            self.invert(sample.reference, command)
        for i in range(N_STATES):
            self.telemetry[i] = self.estimate[i]
        self.telemetry[N_STATES + PHI] = self.beta[VELOCITY]
        self.telemetry[N_STATES + ELEVATOR] = self.beta[self.elevator_row]

    cdef void coast(self, const double* command) noexcept nogil:
        self.observe(self.estimate, 0)
        self.advance(command)

    cdef inline bint flying(self) noexcept nogil:
        return self.seen & self.needed == self.needed

    cdef void engage(self, const Sample* sample) noexcept nogil:
        """Start each row of the network on its first measurement."""
        cdef int i
        cdef double at_centre = self.net.m1 / 2
        for i in range(N_STATES):
            if (sample.valid & ~self.seen) >> i & 1:
                self.estimate[i] = sample.state[i] - self.net.initial_error[i]
                self.x0[i] = sample.state[i] if self.net.centred else 0.0
        if self.net.centred and (sample.valid & ~self.seen) >> VELOCITY & 1:
            # In mid-manoeuvre the throttle as found already gives the reference's acceleration.
            for i in range(N_STATES):
                self.columns[i][VELOCITY] += (
                    sample.reference[VELOCITY_REF_RATE] / (self.net.b[VELOCITY] * N_STATES * at_centre)
                )
        self.seen |= sample.valid

    cdef inline void observe(self, const double* measured, unsigned int valid) noexcept nogil:
        """The error e, the sigmoids (7), and f = A x + B W Phi. A missing state runs on its estimate."""
        cdef double offset[LANES]
        cdef double total[LANES]
        cdef double level[LANES]
        cdef int i, j
        memcpy(self.y, measured, N_STATES * sizeof(double))
        if valid != ALL_VALID:
            for i in range(N_STATES):
                if not valid >> i & 1:
                    self.y[i] = self.estimate[i]
        for i in range(LANES):
            offset[i] = self.estimate[i] - self.x0[i]
            level[i] = self.net.phi_slope[i] * offset[i]
            total[i] = 0.0
        sigmoids(level, LANES)
        for i in range(LANES):
            self.phi[i] = self.net.m1 * level[i]
        if not self.one_slope:
            for i in range(LANES):
                level[i] = self.net.psi_slope[i] * offset[i]
            sigmoids(level, LANES)
        for i in range(LANES):
            self.psi[i] = self.net.m2 * level[i] + self.net.k
            self.e[i] = clip(self.y[i] - self.estimate[i], -LARGEST_ERROR, LARGEST_ERROR)
        for j in range(N_STATES):
            for i in range(LANES):
                total[i] += self.columns[j][i] * self.phi[j]
        for i in range(LANES):
            self.f[i] = self.net.a[i] * offset[i] + self.net.b[i] * total[i]

    cdef inline double inverse(self, int row, double wanted_rate) noexcept nogil:
        """One row of (21); C B beta Psi is diagonal. Divided apart, g need not wait for f."""
        return (wanted_rate - self.f[row]) * (1.0 / (self.net.b[row] * self.beta[row] * self.psi[row]))

    cdef inline void invert(self, const double* ref, double* command) noexcept nogil:
        cdef const double* z = &self.y[0] if self.gains.cascade else &self.estimate[0]
        cdef double wanted = ref[ALTITUDE_REF_RATE] + self.gains.altitude * (ref[ALTITUDE_REF] - z[ALTITUDE])
        if self.gains.cascade:
            wanted = self.pitch_acceleration(ref, wanted)
        command[ELEVATOR] = clip(
            self.u0[ELEVATOR] + self.inverse(self.elevator_row, wanted),
            self.minimum[ELEVATOR],
            self.maximum[ELEVATOR],
        )
        wanted = (
            ref[VELOCITY_REF_RATE]
            + self.net.lag_s * ref[VELOCITY_REF_ACCEL]
            + self.gains.velocity * (ref[VELOCITY_REF] - z[VELOCITY])
            - self.net.drag_slope * (command[ELEVATOR] - self.u0[ELEVATOR])
        )
        command[PHI] = self.u0[PHI] + self.inverse(VELOCITY, wanted)

    cdef inline double pitch_acceleration(self, const double* ref, double climb_rate) noexcept nogil:
        """Altitude is three integrations from pitch rate: close h, gamma and alpha around it."""
        cdef const Gains* k = &self.gains
        cdef double speed = self.y[VELOCITY]
        cdef double gamma = climb_rate / speed
        cdef double gamma_rate = (
            ref[ALTITUDE_REF_ACCEL]
            + k.altitude * (ref[ALTITUDE_REF_RATE] - speed * self.y[GAMMA])
            - ref[VELOCITY_REF_RATE] * gamma
        ) / speed + k.gamma * (gamma - self.y[GAMMA])
        cdef double pitch_rate = self.f[GAMMA] + k.alpha / k.lift_slope * (gamma_rate - self.f[GAMMA])
        return k.pitch_rate * (pitch_rate - self.y[PITCH_RATE])

    cdef void advance(self, const double* command) noexcept nogil:
        """One forward Euler step of (5) and (23)."""
        cdef double lesson[LANES]
        cdef double dt = self.dt
        cdef double phi = command[PHI] - self.u0[PHI]
        cdef double elevator = command[ELEVATOR] - self.u0[ELEVATOR]
        cdef double felt_phi = phi
        cdef double drive
        cdef int i, j
        if self.net.lag_s > dt:
            felt_phi = self.lagged_phi
            self.lagged_phi += dt / self.net.lag_s * (phi - felt_phi)
        self.f[VELOCITY] += self.net.drag_slope * elevator
        for i in range(LANES):
            drive = self.psi[i] * (self.net.sees_phi[i] * felt_phi + self.net.sees_elevator[i] * elevator)
            self.estimate[i] += dt * (
                self.f[i] + self.net.b[i] * self.beta[i] * drive + self.net.injection[i] * self.e[i]
            )
            self.beta[i] = clip(
                self.beta[i] + dt * self.net.beta_rate[i] * self.e[i] * drive,
                self.net.beta_low[i],
                self.net.beta_high[i],
            )
            lesson[i] = dt * self.net.weight_rate[i] * self.e[i]
        for j in range(N_STATES):
            for i in range(LANES):
                self.columns[j][i] += lesson[i] * self.phi[j]
        self.steps += 1
        if self.net.leakage_per_s and self.steps % LEAK_EVERY == 0:
            self.leak(min(1.0, LEAK_EVERY * dt * self.net.leakage_per_s))

    cdef void leak(self, double share) noexcept nogil:
        """Forget a share of what was learnt, except along Phi, so that f is unchanged.

        Nothing else restrains the directions that steady flight does not excite. Noise drives
        the weights along them without bound, and the vehicle is lost after some hours.
        """
        cdef double along[LANES]
        cdef double norm = 1e-100  # saturated sigmoids can leave Phi at zero
        cdef int i, j
        for i in range(LANES):
            along[i] = 0.0
            self.beta[i] -= share * (self.beta[i] - self.first_beta[i])
        for j in range(N_STATES):
            norm += self.phi[j] * self.phi[j]
            for i in range(LANES):
                along[i] += (self.columns[j][i] - self.first_columns[j][i]) * self.phi[j]
        for j in range(N_STATES):
            for i in range(LANES):
                self.columns[j][i] -= share * (
                    self.columns[j][i] - self.first_columns[j][i] - along[i] * (self.phi[j] / norm)
                )
