"""The five rigid rows of the network: the rates that its weights give, and its estimate of the state."""

cimport cython
from libc.string cimport memset

from fcs.laws.built_in.kalman.actuators cimport Actuators
from fcs.laws.built_in.kalman.filter cimport Filter
from fcs.numerics cimport clip, exponential, square
from fcs.types cimport ELEVATOR, PHI

cdef double GRAVITY = 32.2
cdef double DENSITY_SCALE = 22000.0  # ft, in the stratosphere
cdef double GUST_POLE = 4.8  # 1/s
cdef double GUST_LIFT = 0.012  # the gamma' that comes with a gust's pitch acceleration
# Input scales of the sigmoids:
cdef double ALPHA_SCALE = 0.2
cdef double SPEED_SCALE = 4000.0
cdef double HEIGHT_SCALE = 20000.0


cdef inline double sigmoid(double x, double scale) noexcept nogil:
    """Return a Pade approximation of scale * tanh(x / scale), which is centred and has unit slope."""
    cdef double y = clip(x / scale, -3.0, 3.0)
    return scale * y * (27.0 + y * y) / (27.0 + 9.0 * y * y)


@cython.final
cdef class Network:
    def __init__(self, double dt, Actuators actuators not None, settings):
        self.dt, self.actuators = dt, actuators
        self.pitch = Filter(N_PITCH, GUST + 1, GYRO_BY_MODE)
        self.speed = Filter(N_SPEED, SPEED + 1, SPEED_BY_SPEED)
        self.per_design_speed = 1.0 / settings.slopes_at_ft_s if settings.slopes_at_ft_s else 0.0
        self.design_height = settings.slopes_at_ft

    cdef void engage(self, double speed, double height) noexcept nogil:
        self.first_speed, self.first_height = speed, height
        if not self.per_design_speed:
            self.per_design_speed = 1.0 / max(speed, 1.0)
        if not self.design_height:
            self.design_height = height
        self.density = exponential((self.design_height - height) / DENSITY_SCALE)

    cdef void evaluate(self) noexcept nogil:
        """Compute the network's rates at the current estimate."""
        cdef const double* z = self.pitch.x
        cdef const double* s = self.speed.x
        self.elevator = self.actuators.ago(ELEVATOR, z[DELAY])
        self.phi = self.actuators.ago(PHI, z[DELAY])
        cdef double elevator = self.elevator.position, phi = self.phi.position
        self.psi = self.density * square(s[SPEED] * self.per_design_speed)  # relative dynamic pressure
        self.alpha = sigmoid(z[ATTACK], ALPHA_SCALE)
        self.faster = sigmoid(s[SPEED] - self.first_speed, SPEED_SCALE)
        self.higher = sigmoid(z[HEIGHT] - self.first_height, HEIGHT_SCALE)
        self.path_rate = GUST_LIFT * z[GUST] + self.psi * (
            z[PATH_BIAS] + z[PATH_BY_ALPHA] * self.alpha + z[PATH_BY_ELEVATOR] * elevator
            + z[PATH_BY_SPEED] * self.faster + z[PATH_BY_HEIGHT] * self.higher
        )
        self.pitch_accel = z[GUST] + self.psi * (
            z[PITCH_BIAS] + z[PITCH_BY_ALPHA] * self.alpha
            + z[PITCH_BY_ELEVATOR] * elevator + z[PITCH_BY_PHI] * phi
        )
        self.speed_rate = -GRAVITY * z[PATH] + self.psi * (
            s[SPEED_BIAS] + s[SPEED_BY_ALPHA] * self.alpha
            + s[SPEED_BY_PHI] * phi + s[SPEED_BY_ELEVATOR] * elevator
            + s[SPEED_BY_SPEED] * self.faster + s[SPEED_BY_HEIGHT] * self.higher
        )

    cdef void advance(self) noexcept nogil:
        """Advance the estimate by one tick. Call `evaluate` first."""
        cdef double* z = self.pitch.x
        cdef double* s = self.speed.x
        cdef double dt = self.dt
        z[HEIGHT] += dt * (s[SPEED] + 0.5 * dt * self.speed_rate) * (z[PATH] + 0.5 * dt * self.path_rate)
        z[ATTACK] += dt * (z[PITCHING] + 0.5 * dt * self.pitch_accel - self.path_rate)
        z[PATH] += dt * self.path_rate
        z[PITCHING] += dt * self.pitch_accel
        z[GUST] *= 1.0 - GUST_POLE * dt
        s[SPEED] += dt * self.speed_rate
        self.sums.alpha += self.alpha
        self.sums.elevator += self.elevator.position
        self.sums.phi += self.phi.position
        self.sums.elevator_rate += self.elevator.rate
        self.ticks += 1

    cdef Inputs close_span(self) noexcept nogil:
        """Returns the mean of each input since the last call."""
        cdef Inputs sums = self.sums
        cdef double share = 1.0 / self.ticks
        memset(&self.sums, 0, sizeof(Inputs))
        self.ticks = 0
        self.density = exponential((self.design_height - self.pitch.x[HEIGHT]) / DENSITY_SCALE)
        return Inputs(share * sums.alpha, share * sums.elevator, share * sums.phi, share * sums.elevator_rate)
