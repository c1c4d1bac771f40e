"""The vehicle with its actuators and the reference filters (25), integrated tick by tick."""

cimport cython
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, M_PI, NAN, cos, isnan, sin, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fcs.numerics cimport clip, exponential
from fcs.types cimport ALTITUDE, ELEVATOR, N_INPUTS, N_STATES, PHI, VELOCITY
from plant_server.vehicle.dynamics cimport N_COEFFICIENTS, N_TERMS, Dynamics, Wind
from plant_server.world.random cimport normal, uniform
from plant_server.world.schedule cimport Effect, Stimulus, Schedule

import math

from fcs.signals import INPUTS, STATES
from plant_server.vehicle import tables

LONGEST_STEP_S = 0.001
BOUNDED = (*STATES, "padding", *INPUTS)


@cython.final
cdef class Plant:
    def __init__(self, vehicle, double fuel, trim, double rate_hz, reference, stimuli, offset):
        self.dynamics = Dynamics(vehicle, fuel)
        self.stimuli = Schedule(stimuli)
        self.fuel = fuel
        self.dt = 1.0 / rate_hz
        self.substeps = math.ceil(self.dt / LONGEST_STEP_S - 1e-9)

        at_rest = [*trim.input, trim.state[VELOCITY], trim.state[ALTITUDE]]
        self.target = at_rest
        self.z = [*trim.state, 0.0] + at_rest + [0.0 for _ in at_rest]
        for name, value in offset.items():
            self.z[STATES.index(name)] += value
        followers = (vehicle.actuators.phi, vehicle.actuators.elevator, reference, reference)
        self.stiffness = [one.frequency_rad_s ** 2 for one in followers]
        self.friction = [2 * one.damping * one.frequency_rad_s for one in followers]
        low, high = vehicle.actuators.limits()
        self.minimum = [*low, -INFINITY, -INFINITY]
        self.maximum = [*high, INFINITY, INFINITY]
        self.healthy_rate_limit = [*vehicle.actuators.rate_limits(), INFINITY, INFINITY]

        bounds = vehicle.envelope.bounds()
        for i, name in enumerate(BOUNDED):
            self.lowest[i], self.highest[i] = bounds.get(name, (-DBL_MAX, DBL_MAX))

    cdef void enter(self, int64_t tick) noexcept nogil:
        """Apply what the scenario schedules for `tick`; it holds until the next one."""
        cdef double wind[2]
        cdef double decay
        cdef int64_t place
        cdef Stimulus* stimulus
        cdef int i
        if self.stimuli.move_to(tick):
            self.reconfigure()
        wind[0] = wind[1] = self.excitation[PHI] = self.excitation[ELEVATOR] = 0.0
        for i in range(self.stimuli.active_count):
            stimulus = self.stimuli.active[i]
            if stimulus.effect == Effect.GUST:  # one minus cosine, peaking at a
                wind[stimulus.channel] += 0.5 * stimulus.a * (
                    1.0 - cos(2.0 * M_PI * (tick - stimulus.start) / (stimulus.end - stimulus.start))
                )
            elif stimulus.effect == Effect.TURBULENCE:  # first order: sigma a, correlation length b
                decay = exponential(-self.z[VELOCITY] * self.dt / stimulus.b)
                stimulus.memory *= decay
                stimulus.memory += stimulus.a * sqrt(1.0 - decay * decay) * normal(stimulus.stream, tick)
                wind[stimulus.channel] += stimulus.memory
            elif stimulus.effect == Effect.BURN:
                self.fuel -= stimulus.a
                self.dynamics.load_fuel(self.fuel)
            elif stimulus.effect == Effect.SINE:  # amplitude a, b radians a tick, from the phase in memory
                self.excitation[stimulus.channel] += stimulus.a * sin(
                    stimulus.b * (tick - stimulus.start) + stimulus.memory
                )
            elif stimulus.effect == Effect.STEPS:  # within +-a, jumping with probability b
                if uniform(stimulus.stream, 2 * tick) < stimulus.b:
                    stimulus.memory = stimulus.a * (2.0 * uniform(stimulus.stream, 2 * tick + 1) - 1.0)
                self.excitation[stimulus.channel] += stimulus.memory
            elif stimulus.effect == Effect.TABLE:  # a: the period, in ticks
                place = (tick - stimulus.start) % <int64_t>stimulus.a
                self.excitation[stimulus.channel] += (<const double*>stimulus.table)[place]
        self.dynamics.wind = Wind(wind[0], wind[1])

    def apply_faults_until(self, int64_t tick):
        """Apply the faults up to `tick` without flying. Ticks must rise between calls.

        Returns the dynamics in still air, and the actuators' effectiveness.
        """
        while self.skimmed <= tick:
            self.enter(self.skimmed)
            self.skimmed += 1
        self.dynamics.wind = Wind(0.0, 0.0)
        return self.dynamics, self.effectiveness

    cdef void reconfigure(self) noexcept nogil:
        cdef double terms[N_COEFFICIENTS][N_TERMS]
        cdef double* term
        cdef Stimulus* stimulus
        cdef int i, which
        memcpy(terms, self.dynamics.terms, sizeof(terms))
        memcpy(self.rate_limit, self.healthy_rate_limit, sizeof(self.rate_limit))
        for i in range(N_INPUTS):
            self.effectiveness[i] = 1.0
            self.forced[i] = NAN
        for i in range(N_COEFFICIENTS):
            self.dynamics.gain[i] = 1.0
        for i in range(self.stimuli.active_count):
            stimulus = self.stimuli.active[i]
            which = stimulus.channel
            if stimulus.effect == Effect.COMMAND:
                self.target[N_INPUTS + which] = stimulus.a
            elif stimulus.effect == Effect.HARDOVER:
                self.forced[which] = self.maximum[which] if stimulus.a else self.minimum[which]
            elif stimulus.effect == Effect.WEAKEN:
                self.effectiveness[which] *= stimulus.a
            elif stimulus.effect == Effect.SLOW:
                self.rate_limit[which] = min(self.rate_limit[which], stimulus.a)
            elif stimulus.effect == Effect.COEFFICIENT:
                term = &terms[which // N_TERMS][which % N_TERMS]
                term[0] = stimulus.a * term[0] + stimulus.b
            elif stimulus.effect == Effect.GAIN:
                term = &self.dynamics.gain[which]
                term[0] *= stimulus.a
        self.dynamics.gang(&terms[0][0])

    cdef void references(self, double* out) noexcept nogil:
        """Write the speed and altitude references into `out`, each followed by its two derivatives."""
        cdef int i
        for i in range(N_INPUTS, N_FOLLOWERS):
            out[0] = self.z[POSITION + i]
            out[1] = self.z[RATE + i]
            out[2] = self.stiffness[i] * (self.target[i] - out[0]) - self.friction[i] * out[1]
            out += 3

    cdef void rates(self, const double* z, double* out) noexcept nogil:
        cdef double position[N_FOLLOWERS]
        cdef double rate[N_FOLLOWERS]
        cdef double acceleration[N_FOLLOWERS]
        cdef int i
        for i in range(N_FOLLOWERS):
            position[i] = clip(z[POSITION + i], self.minimum[i], self.maximum[i])
            rate[i] = clip(z[RATE + i], -self.rate_limit[i], self.rate_limit[i])
            acceleration[i] = self.stiffness[i] * (self.target[i] - position[i]) - self.friction[i] * rate[i]
        memcpy(out + POSITION, rate, sizeof(rate))
        memcpy(out + RATE, acceleration, sizeof(acceleration))
        out[N_STATES] = 0.0
        self.dynamics.rates(
            z, self.effectiveness[PHI] * position[PHI], self.effectiveness[ELEVATOR] * position[ELEVATOR], out
        )

    cdef void step(self, const double* command) noexcept nogil:
        """One tick of classical Runge-Kutta, with `command` held."""
        cdef double k[4][N_INTEGRATED]
        cdef double probe[N_INTEGRATED]
        cdef double h = self.dt / self.substeps
        cdef double reach, position
        cdef int i, stage
        for i in range(N_INPUTS):
            position = command[i] if isnan(self.forced[i]) else self.forced[i]
            self.target[i] = clip(position, self.minimum[i], self.maximum[i])
        for _ in range(self.substeps):
            self.rates(self.z, k[0])
            for stage in range(1, 4):
                reach = h if stage == 3 else 0.5 * h
                for i in range(N_INTEGRATED):
                    probe[i] = self.z[i] + reach * k[stage - 1][i]
                self.rates(probe, k[stage])
            reach = h / 6.0
            for i in range(N_INTEGRATED):
                self.z[i] += reach * ((k[0][i] + 2.0 * (k[1][i] + k[2][i])) + k[3][i])
            for i in range(N_INPUTS):
                position = clip(self.z[POSITION + i], self.minimum[i], self.maximum[i])
                if position != self.z[POSITION + i]:  # the actuator is at its end stop
                    self.z[POSITION + i] = position
                    self.z[RATE + i] = 0.0
                elif not -self.rate_limit[i] <= self.z[RATE + i] <= self.rate_limit[i]:
                    self.z[RATE + i] = clip(self.z[RATE + i], -self.rate_limit[i], self.rate_limit[i])

    cdef int outside(self) noexcept nogil:
        """Return the index of the first value that is out of bounds or not finite, or -1. BOUNDED comes
        first, then the tables' inputs."""
        cdef int i
        for i in range(N_BOUNDED):
            if not self.lowest[i] <= self.z[i] <= self.highest[i]:
                return i
        i = self.dynamics.tables.outside() if self.dynamics.tables.count else -1
        return N_BOUNDED + i if i >= 0 else -1

    def departure(self, int breach):
        """The name and the value of what `outside` found."""
        if breach < N_BOUNDED:
            return BOUNDED[breach], self.z[breach]
        return tables.INPUTS[breach - N_BOUNDED], self.dynamics.tables.at[breach - N_BOUNDED]
