from fcs.types cimport N_INPUTS


cdef enum:
    HISTORY = 8192  # ticks: the longest delay at the highest rate

cdef struct Motion:  # one actuator's motion, relative to its position at engagement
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


cdef inline double oscillator_rate(
    double force, double rate, double stiffness, double friction, double dt
) noexcept nogil:
    """Return an oscillator's rate one tick later. The trapezoidal rule is stable at any step size."""
    cdef double drag = friction + 0.5 * dt * stiffness
    return rate + dt * (force - drag * rate) / (1.0 + 0.5 * dt * drag)
