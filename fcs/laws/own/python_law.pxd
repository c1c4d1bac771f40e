from libc.stdint cimport int64_t

from fcs.laws.own.holding cimport Held
from fcs.types cimport Sample


cdef tuple arguments(int64_t tick, double dt, Held* held, const Sample* sample)
