# What every kind of user's law is given: the last valid value of each state, NaN before its first.

from libc.math cimport NAN

from fcs.types cimport N_STATES, Sample


cdef struct Held:
    unsigned int seen
    double state[N_STATES]


cdef inline bint hold(Held* held, const Sample* sample, unsigned int needed) noexcept nogil:
    """Store the valid states. Return True once at least one, and all those `needed`, have been measured."""
    cdef int i
    for i in range(N_STATES):
        if sample.valid >> i & 1:
            held.state[i] = sample.state[i]
        elif not held.seen >> i & 1:
            held.state[i] = NAN
    held.seen |= sample.valid
    return held.seen and held.seen & needed == needed
