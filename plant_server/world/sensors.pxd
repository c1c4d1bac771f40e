from libc.stdint cimport int64_t

from fcs.types cimport Sample
from plant_server.world.schedule cimport Schedule


cdef void measure(Schedule faults, int64_t tick, const double* state, Sample* sample) noexcept nogil
