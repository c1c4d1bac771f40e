from fcs.types cimport N_INPUTS


cdef enum:
    HISTORY = 8192  # ticks: the longest delay at the highest rate

cdef struct Motion:  # of one actuator, from where it was at engagement
    double position
    double rate
    double integral

cdef class Actuators:
    cdef double dt, rate_hz
    cdef double frequency[N_INPUTS]
    cdef double fastest[N_INPUTS]
    cdef Motion now[N_INPUTS]
    cdef Motion past[HISTORY][N_INPUTS]
    cdef int newest, mask

    cdef void advance(self, const double* commands) noexcept nogil
    cdef Motion ago(self, int which, double delay_s) noexcept nogil


cdef inline double swing(
    double force, double rate, double stiffness, double friction, double dt
) noexcept nogil:
    """An oscillator's rate a tick later, by the trapezoidal rule, which is stable at any step."""
    cdef double drag = friction + 0.5 * dt * stiffness
    return rate + dt * (force - drag * rate) / (1.0 + 0.5 * dt * drag)
