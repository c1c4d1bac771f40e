"""The equations of motion (1) to (3), in feet, slugs and radians. See docs/model.md."""

cimport cython

from fcs.numerics cimport clip, exponential, sigmoids, sine_cosine
from fcs.types cimport ALPHA, ALTITUDE, ETA1, GAMMA, N_STATES, PITCH_RATE, VELOCITY
from plant_server.vehicle.lookup cimport (AT_AIRSPEED, AT_ALPHA, AT_ALTITUDE, AT_ELEVATOR, AT_PHI,
                                          AT_PITCH_RATE, Tables)

import numpy as np
from msgspec.structs import astuple

from plant_server.vehicle.networks import LEARNED
from plant_server.vehicle.spec import COEFFICIENTS

cdef enum:  # the order of vehicle.spec.Coefficients
    THRUST_PER_PHI
    THRUST
    LIFT
    DRAG
    MOMENT
    MODE1

cdef enum:  # the columns of a point, after the states
    PHI_COLUMN = N_STATES
    ELEVATOR_COLUMN
    FUEL_COLUMN


cdef load_network(Network* compiled, network):
    compiled.units = min(len(network.bias), MAX_UNITS)
    compiled.offset = network.offset
    for j in range(compiled.units):
        compiled.bias[j] = network.bias[j]
        compiled.output[j] = network.output[j]
        for i in range(N_NETWORK_INPUTS):
            compiled.weights[i][j] = network.weights[j][i] / network.scale[i]
            compiled.bias[j] -= compiled.weights[i][j] * network.centre[i]


@cython.final
cdef class Dynamics:
    """One vehicle at one fuel level."""

    def __init__(self, vehicle, double fuel):
        self.area, self.chord, self.thrust_arm = astuple(vehicle.geometry)
        self.gravity, self.density, scale_height = astuple(vehicle.environment)
        self.per_scale_height = 1.0 / scale_height
        self.canard_gain = vehicle.canard_gain
        self.modal_damping = vehicle.modal_damping
        self.levels = len(vehicle.fuel.level)
        padding = [0.0] * (MAX_FUEL_LEVELS - self.levels)
        self.fuel_table = [[*column, *padding] for column in astuple(vehicle.fuel)]
        self.terms = [coefficient.flat() for coefficient in astuple(vehicle.coefficients)]
        self.gang(&self.terms[0][0])
        self.load_fuel(fuel)
        self.gain = [1.0 for _ in range(N_COEFFICIENTS)]
        grids = {COEFFICIENTS.index(name): grid for name, grid in vehicle.grids().items()}
        self.tables = Tables(grids, vehicle.table_bounds())
        for index, name in enumerate(LEARNED):
            if network := getattr(vehicle.networks, name):
                load_network(&self.networks[index], network)
                self.learned = True

    cdef void load_fuel(self, double level) noexcept nogil:
        """Set the mass, inertia and modal frequencies for a fuel level, by interpolating Table 1."""
        cdef const double* levels = self.fuel_table[0]
        cdef double values[6]
        cdef double share = 0.0
        cdef int low = 0, high = 0, i
        while high + 1 < self.levels and (high == 0 or levels[high] <= level):
            low, high = high, high + 1
            share = clip((level - levels[low]) / (levels[high] - levels[low]), 0.0, 1.0)
        for i in range(1, 6):
            values[i] = (1.0 - share) * self.fuel_table[i][low] + share * self.fuel_table[i][high]
        self.per_mass = 1.0 / values[1]
        self.per_inertia = 1.0 / values[2]
        for i in range(3):
            self.stiffness[i] = values[3 + i] * values[3 + i]
            self.friction[i] = 2.0 * self.modal_damping * values[3 + i]

    cdef void gang(self, const double* terms) noexcept nogil:
        """Load `terms`, folding in the canard, which moves by canard_gain times the elevator."""
        cdef int c, t
        for c in range(N_COEFFICIENTS):
            for t in range(N_GANGED_TERMS):
                self.ganged[t][c] = terms[t if t < 6 else t + 2]
            self.ganged[4][c] += self.canard_gain * terms[6]
            self.ganged[5][c] += self.canard_gain * self.canard_gain * terms[7]
            terms += N_TERMS

    cdef void coefficients(self, double alpha, double elevator, const double* x, double* c) noexcept nogil:
        """Write the polynomial coefficients of equation (3) into `c`."""
        cdef double alpha2 = alpha * alpha
        cdef double eta1 = x[ETA1], eta2 = x[ETA1 + 2], eta3 = x[ETA1 + 4]
        cdef int i
        for i in range(N_COEFFICIENTS):
            c[i] = (
                (self.ganged[0][i] + alpha * self.ganged[1][i])
                + alpha2 * (self.ganged[2][i] + alpha * self.ganged[3][i])
            ) + (
                elevator * (self.ganged[4][i] + elevator * self.ganged[5][i])
                + (eta1 * self.ganged[6][i] + eta2 * self.ganged[7][i] + eta3 * self.ganged[8][i])
            )

    cdef void add_networks(
        self, double alpha, double elevator, double phi, const double* x, double* c
    ) noexcept nogil:
        cdef double level[MAX_UNITS]
        cdef double total
        cdef const Network* net
        cdef int n, j
        for n in range(N_NETWORKS):
            net = &self.networks[n]
            for j in range(net.units):
                level[j] = (
                    (net.bias[j] + alpha * net.weights[0][j] + elevator * net.weights[1][j])
                    + (phi * net.weights[2][j] + x[ETA1] * net.weights[3][j])
                    + (x[ETA1 + 2] * net.weights[4][j] + x[ETA1 + 4] * net.weights[5][j])
                )
            sigmoids(level, net.units)
            total = net.offset
            for j in range(net.units):
                total += net.output[j] * level[j]
            c[THRUST + n] += self.gain[THRUST + n] * total

    cdef inline void add_tables(
        self, double alpha, double elevator, double phi, double airspeed, const double* x, double* c
    ) noexcept nogil:
        cdef double* at = self.tables.at
        at[AT_ALPHA], at[AT_ELEVATOR], at[AT_PHI], at[AT_AIRSPEED] = alpha, elevator, phi, airspeed
        at[AT_PITCH_RATE], at[AT_ALTITUDE] = x[PITCH_RATE], x[ALTITUDE]
        self.tables.add(self.gain, c)

    cdef void rates(self, const double* x, double phi, double elevator, double* out) noexcept nogil:
        """Write the state derivative, from equations (1) and (2), into `out`."""
        cdef double c[N_COEFFICIENTS]
        cdef double sin_alpha, cos_alpha, sin_gamma, cos_gamma
        cdef double per_speed = 1.0 / x[VELOCITY]
        cdef double airspeed = x[VELOCITY] + self.wind.head_ft_s
        cdef double alpha = x[ALPHA]
        cdef double upwash = 0.0
        cdef int i
        if self.wind.up_ft_s:
            upwash = self.wind.up_ft_s / airspeed
            alpha += upwash
        cdef double q_s = (
            0.5 * self.density * self.area * airspeed * airspeed
            * exponential(-x[ALTITUDE] * self.per_scale_height)
        )
        self.coefficients(alpha, elevator, x, c)
        if self.learned:
            self.add_networks(alpha, elevator, phi, x, c)
        if self.tables.count:
            self.add_tables(alpha, elevator, phi, airspeed, x, c)
        sine_cosine(x[ALPHA], &sin_alpha, &cos_alpha)
        sine_cosine(x[GAMMA], &sin_gamma, &cos_gamma)
        # Lift and drag follow the air, so an updraught turns them by a small angle.
        cdef double thrust = c[THRUST_PER_PHI] * phi + c[THRUST]
        cdef double along = thrust * cos_alpha - (c[DRAG] - upwash * c[LIFT])
        cdef double across = thrust * sin_alpha + (c[LIFT] + upwash * c[DRAG])
        cdef double gamma_rate = (q_s * (self.per_mass * across) - self.gravity * cos_gamma) * per_speed

        out[VELOCITY] = q_s * (self.per_mass * along) - self.gravity * sin_gamma
        out[GAMMA] = gamma_rate
        out[ALTITUDE] = x[VELOCITY] * sin_gamma
        out[ALPHA] = x[PITCH_RATE] - gamma_rate
        out[PITCH_RATE] = q_s * (self.per_inertia * (self.thrust_arm * thrust + self.chord * c[MOMENT]))
        for i in range(3):
            out[ETA1 + 2 * i] = x[ETA1 + 2 * i + 1]
            out[ETA1 + 2 * i + 1] = q_s * c[MODE1 + i] - (
                self.friction[i] * x[ETA1 + 2 * i + 1] + self.stiffness[i] * x[ETA1 + 2 * i]
            )

    def derivative(self, state, inputs):
        """The rate of each state, with (phi, elevator_rad) at the surfaces."""
        cdef double x[N_STATES]
        cdef double out[N_STATES]
        x = list(state)
        phi, elevator = inputs
        self.rates(x, phi, elevator, out)
        return out

    def derivatives(self, points):
        """Return `derivative` for each row of (states, phi, elevator_rad, fuel). This changes the fuel level.
        """
        cdef const double[:, ::1] x = as_points(points)
        rates = np.empty((len(points), N_STATES))
        cdef double[:, ::1] out = rates
        cdef Py_ssize_t row
        for row in range(x.shape[0]):
            if row == 0 or x[row, FUEL_COLUMN] != x[row - 1, FUEL_COLUMN]:
                self.load_fuel(x[row, FUEL_COLUMN])
            self.rates(&x[row, 0], x[row, PHI_COLUMN], x[row, ELEVATOR_COLUMN], &out[row, 0])
        return rates

    def coefficients_at(self, points):
        """Return the eight coefficients for each row of (states, phi, elevator_rad, fuel)."""
        cdef const double[:, ::1] x = as_points(points)
        values = np.empty((len(points), N_COEFFICIENTS))
        cdef double[:, ::1] c = values
        cdef const double* at
        cdef Py_ssize_t row
        for row in range(x.shape[0]):
            at = &x[row, 0]
            self.coefficients(at[ALPHA], at[ELEVATOR_COLUMN], at, &c[row, 0])
            self.add_networks(at[ALPHA], at[ELEVATOR_COLUMN], at[PHI_COLUMN], at, &c[row, 0])
            self.add_tables(at[ALPHA], at[ELEVATOR_COLUMN], at[PHI_COLUMN], at[VELOCITY], at, &c[row, 0])
        return values


cdef as_points(points):
    if np.shape(points)[1:] != (FUEL_COLUMN + 1,):
        raise ValueError(f"expected rows of {FUEL_COLUMN + 1} numbers, got the shape {np.shape(points)}")
    return np.ascontiguousarray(points, np.float64)
