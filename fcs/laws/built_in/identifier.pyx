"""The network (5) and its learning laws (15) and (17). See docs/control.md."""

cimport cython
from libc.string cimport memcpy

from fcs.numerics cimport clip, sigmoids
from fcs.types cimport ALL_VALID, ELEVATOR, N_STATES, PHI, VELOCITY, VELOCITY_REF_RATE, Sample


cdef enum:
    LEAK_EVERY = 64  # ticks; leakage is slow, so it need not be computed on every tick

# With the error bounded, no choice of gains can take a weight to infinity.
cdef double LARGEST_ERROR = 1e9


@cython.final
cdef class Identifier:
    def __init__(self, session, network, weights, beta):
        self.dt = 1.0 / session.rate_hz
        self.net = {key: [*value, 0.0] if type(value) is list else value for key, value in network.items()}
        self.columns = [[*column, 0.0] for column in zip(*weights)]
        self.beta = [*beta, 0.0]
        self.first_columns = self.columns
        self.first_beta = self.beta
        self.one_slope = network["phi_slope"] == network["psi_slope"]
        if self.net.centred:
            self.u0 = session.actuators

    cdef void take_in(self, const Sample* sample) noexcept nogil:
        if sample.valid & ~self.seen:
            self.engage(sample)
        self.observe(sample.state, sample.valid)

    cdef void engage(self, const Sample* sample) noexcept nogil:
        """Start each row of the network on its first measurement."""
        cdef int i
        cdef double at_centre = self.net.m1 / 2
        for i in range(N_STATES):
            if (sample.valid & ~self.seen) >> i & 1:
                self.estimate[i] = sample.state[i] - self.net.initial_error[i]
                self.x0[i] = sample.state[i] if self.net.centred else 0.0
        if self.net.centred and (sample.valid & ~self.seen) >> VELOCITY & 1:
            # If the law engages in mid-manoeuvre, the current throttle already gives the reference
            # acceleration.
            for i in range(N_STATES):
                self.columns[i][VELOCITY] += (
                    sample.reference[VELOCITY_REF_RATE] / (self.net.b[VELOCITY] * N_STATES * at_centre)
                )
        self.seen |= sample.valid

    cdef void observe(self, const double* measured, unsigned int valid) noexcept nogil:
        """Compute the error e, the sigmoids (7) and f = A x + B W Phi. A missing state uses its estimate."""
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

    cdef void advance(self, const double* command) noexcept nogil:
        """One forward Euler step of (5) and (23)."""
        cdef double weight_step[LANES]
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
            weight_step[i] = dt * self.net.weight_rate[i] * self.e[i]
        for j in range(N_STATES):
            for i in range(LANES):
                self.columns[j][i] += weight_step[i] * self.phi[j]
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
