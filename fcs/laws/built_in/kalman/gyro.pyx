"""The gyro model: pitch rate, plus a bias and a fraction of each modal rate, all through a lag."""

cimport cython

from fcs.laws.built_in.kalman.network cimport GUST, GYRO_BY_MODE, GYRO_LAG, GYRO_OFFSET, PITCHING, Network


@cython.final
cdef class Gyro:
    def __init__(self, Network net not None):
        self.net = net

    cdef double reading(self, const double* rates, bint counts) noexcept nogil:
        """Return the predicted reading; call once a tick. A lagged signal is x - lag * (lagged rate of x)."""
        cdef const double* z = self.net.pitch.x
        cdef double* accelerations = self.accelerations
        cdef double dt = self.net.dt, lag = z[GYRO_LAG], per_tick = self.net.actuators.rate_hz
        cdef double share = dt / max(lag + 0.5 * dt, dt)
        cdef double total = z[PITCHING] + z[GYRO_OFFSET], rising
        cdef int i
        # A gust's estimate follows the gyro's own errors, so the lag cannot be learnt from it.
        accelerations[3] += share * (self.net.pitch_accel - z[GUST] - accelerations[3])
        rising = accelerations[3]
        for i in range(3):
            accelerations[i] += share * ((rates[i] - self.rates[i]) * per_tick - accelerations[i])
            self.rates[i] = rates[i]
            total += z[GYRO_BY_MODE + i] * rates[i]
            rising += z[GYRO_BY_MODE + i] * accelerations[i]
            self.sums[i] += counts * (rates[i] - lag * accelerations[i])
        self.sums[3] -= counts * rising
        return total - lag * rising

    cdef void take_slopes(self, double* h, int count) noexcept nogil:
        """Write into `h` the mean derivatives over the `count` readings since the last call."""
        cdef int i
        for i in range(4):
            h[GYRO_BY_MODE + i] = self.sums[i] / max(count, 1)
            self.sums[i] = 0.0
