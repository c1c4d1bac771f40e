"""Perfect sensors, then each sensor fault in the scenario's order."""

from libc.math cimport floor, isfinite, rint
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from fcs.numerics cimport exponential
from fcs.types cimport ALL_VALID, N_STATES, Sample
from plant_server.world.random cimport normal, uniform
from plant_server.world.schedule cimport Effect, Stimulus, Schedule


cdef inline double lagged(Stimulus* fault, double value, int64_t age) noexcept nogil:
    """Apply a first-order lag with time constant `fault.a` ticks. It is exact for a ramp between ticks."""
    cdef double decay = exponential(-1.0 / fault.a), behind = 0.0
    if age and isfinite(fault.memory):
        behind = decay * fault.memory + fault.a * (1.0 - decay) * (value - fault.b)
    fault.memory, fault.b = behind, value
    return value - behind


cdef void measure(Schedule faults, int64_t tick, const double* state, Sample* sample) noexcept nogil:
    cdef Stimulus* fault
    cdef double* value
    cdef int64_t age
    cdef int i
    memcpy(sample.state, state, sizeof(sample.state))
    sample.valid = ALL_VALID
    faults.move_to(tick)
    for i in range(faults.active_count):
        fault = faults.active[i]
        value = &sample.state[fault.channel]
        age = tick - fault.start
        if fault.effect == Effect.NOISE:
            value[0] += fault.a * normal(fault.stream, tick)
        elif fault.effect == Effect.BIAS:
            value[0] += fault.a
        elif fault.effect == Effect.DRIFT:
            value[0] += fault.a * age
        elif fault.effect == Effect.QUANTISE:
            value[0] = fault.a * rint(value[0] / fault.a)
        elif fault.effect == Effect.SAMPLE:  # a: ticks from one sample to the next
            if age == 0 or floor(age / fault.a) != floor((age - 1) / fault.a):
                fault.memory = value[0]
            value[0] = fault.memory
        elif fault.effect == Effect.COUPLE:  # b: the index of the source state
            value[0] += fault.a * state[<int>fault.b]
        elif fault.effect == Effect.LAG:
            value[0] = lagged(fault, value[0], age)
        elif fault.effect == Effect.REPLACE:
            value[0] = fault.a
        elif fault.effect == Effect.DROPOUT and uniform(fault.stream, tick) < fault.a:
            sample.valid &= ~(1 << fault.channel)
    if sample.valid != ALL_VALID:
        for i in range(N_STATES):
            if not sample.valid >> i & 1:
                sample.state[i] = 0.0  # a controller that ignores the mask must not see the truth
