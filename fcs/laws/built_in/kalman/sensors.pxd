from fcs.types cimport N_STATES, Sample


cdef struct Sensor:
    bint fresh  # whether there is a new reading on this tick
    double value  # the last fresh reading
    double noise  # the variance of a reading
    # Since the last update of the filter:
    int count
    double error_sum
    # What the noise is estimated from:
    double reading, jump, slope, scatter, recent, prior, floor
    double age, last_age  # in ticks
    int samples
    bint suspect
    double residual, wander  # the last span's residual, and the variance from span to span
    int spans

cdef class Sensors:
    cdef Sensor of[N_STATES]
    cdef double least_share
    cdef int first_ticks

    cdef void read(self, const Sample* sample) noexcept nogil
    cdef void take(self, Sensor* sensor, double reading) noexcept nogil
    cdef double mean_noise(self, Sensor* sensor, double error) noexcept nogil
