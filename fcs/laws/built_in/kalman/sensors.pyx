"""Tells fresh readings from repeated ones, and estimates each sensor's noise."""

cimport cython
from libc.math cimport fabs

from fcs.numerics cimport square
from fcs.types cimport N_STATES, Sample

# The standard deviation of one reading at 1 kHz.
TYPICAL_NOISE = (0.5, 1e-4, 1.0, 3e-4, 5e-4, 1e-3, 2e-2, 1e-3, 2e-2, 1e-3, 2e-2)
cdef double FLOOR = 0.05  # the least noise assumed, relative to the typical, since the network is not exact
cdef double MEMORY_S = 1.0
cdef double SPIKE = 1000.0  # variances
cdef double ONSET = 6.0  # a recent scatter of this many variances means that the noise level has changed
cdef double OUTLIER = 25.0  # one reading counts for at most this many variances
cdef int SPANS = 200  # the memory of the scatter between spans
cdef double COLOUR = 0.8
# In units of the noise floor. Larger scatter is model error, not sensor noise.
cdef double MOST_COLOURED = 200.0


@cython.final
cdef class Sensors:
    def __init__(self, double dt, int first_ticks):
        self.least_share = dt / MEMORY_S
        self.first_ticks = first_ticks  # repeated readings count during these, since nothing moves in trim
        for i, typical in enumerate(TYPICAL_NOISE):
            self.of[i].noise = self.of[i].prior = typical * typical
            self.of[i].floor = FLOOR * FLOOR * typical * typical * max(1.0, 0.001 / dt)

    cdef void read(self, const Sample* sample) noexcept nogil:
        """Read the sensors. A repeated value is held, stuck or within one quantiser step, so it is ignored.
        """
        cdef Sensor* sensor
        cdef int i
        for i in range(N_STATES):
            sensor = &self.of[i]
            sensor.age += 1.0
            sensor.fresh = sample.valid >> i & 1
            if sensor.fresh and (sample.state[i] != sensor.reading or not sensor.samples):
                self.take(sensor, sample.state[i])
            elif sensor.samples > 1 or sensor.age > self.first_ticks:
                sensor.fresh = False

    cdef void take(self, Sensor* sensor, double reading) noexcept nogil:
        """Accept a reading, and estimate the noise from its distance to the line through the last two."""
        cdef double jump = reading - sensor.reading, value = reading
        cdef double ratio = 1.0, off, share = self.least_share
        if sensor.age > 1.0 and fabs(fabs(jump) - sensor.jump) < 1e-8 * sensor.jump:
            value -= 0.5 * jump  # equal jumps mean a quantiser, whose input has just passed half a step
        if sensor.samples > 1:
            off = value - sensor.value - sensor.slope
            off *= off * (1.0 / 6)
            if sensor.age != sensor.last_age:
                ratio = sensor.age / sensor.last_age
                off = value - sensor.value - ratio * sensor.slope
                off *= off / (2.0 + 2.0 * ratio * (1.0 + ratio))
            sensor.suspect = off > SPIKE * sensor.noise and not sensor.suspect
            if sensor.suspect:  # treat it as a spike unless the next reading confirms it
                sensor.fresh = False
                return
            share = min(share * sensor.age, 0.1)
            if sensor.samples * share < 1.0:
                share = 1.0 / (sensor.samples - 1)
            off = min(off, OUTLIER * sensor.noise)
            sensor.scatter += share * (off - sensor.scatter)
            sensor.recent += 0.1 * (off - sensor.recent)
            if sensor.recent > ONSET * sensor.noise:
                sensor.scatter = sensor.recent
            sensor.prior = 0.8 * sensor.prior if sensor.prior > sensor.floor else 0.0
            sensor.noise = max(sensor.scatter + sensor.prior, sensor.floor)
        sensor.slope, sensor.jump = value - sensor.value, fabs(jump)
        sensor.value, sensor.reading = value, reading
        sensor.last_age, sensor.age = sensor.age, 0.0
        sensor.samples += sensor.samples < 1_000_000

    cdef double mean_noise(self, Sensor* sensor, double error) noexcept nogil:
        """Return the variance to assign to `error`, which is the mean error over a span.

        A filtered sensor looks smooth from tick to tick, but its noise does not average away. It shows more
        scatter between spans than white noise would, and has still more at lower frequencies.
        """
        cdef double white = sensor.noise / sensor.count, step = 0.5 * square(error - sensor.residual)
        sensor.spans += sensor.spans < SPANS
        sensor.wander += (min(step, OUTLIER * max(white, sensor.wander)) - sensor.wander) / sensor.spans
        return max(white, min(COLOUR * square(sensor.wander) / white, MOST_COLOURED * sensor.floor))
