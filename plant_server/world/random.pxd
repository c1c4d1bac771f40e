# Random numbers that depend on a stream and a tick alone, so every mode and replay draws the same.

from libc.math cimport M_PI, cos, log, sqrt
from libc.stdint cimport int64_t, uint64_t


cdef inline double uniform(uint64_t stream, int64_t counter) noexcept nogil:
    """On [0, 1): output number `counter` of the SplitMix64 generator seeded with `stream`."""
    cdef uint64_t z = stream + <uint64_t>(counter + 1) * 0x9E3779B97F4A7C15ULL
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL
    return <int64_t>((z ^ (z >> 31)) >> 11) * (1.0 / 9007199254740992.0)


cdef inline double normal(uint64_t stream, int64_t counter) noexcept nogil:
    """Return a standard normal number, by the Box-Muller transform."""
    cdef double radius = sqrt(-2.0 * log(1.0 - uniform(stream, 2 * counter)))
    return radius * cos(2.0 * M_PI * uniform(stream, 2 * counter + 1))
