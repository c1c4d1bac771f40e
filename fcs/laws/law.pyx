"""What every control law provides. A law lives for one session."""

from libc.math cimport NAN
from libc.stdint cimport int64_t

from fcs.types cimport MAX_SIGNALS, N_TELEMETRY, Sample


cdef class Law:
    """This base law holds the actuators where it found them."""

    def __init__(self, session):
        self.dt = 1.0 / session.rate_hz
        self.engaged = session.actuators
        self.minimum = session.minimum
        self.maximum = session.maximum
        self.telemetry = [NAN for _ in range(N_TELEMETRY)]

    cdef declare(self, int signal_count):
        """From now on the first so many `signals` go with each command."""
        self.signal_count = min(signal_count, <int>MAX_SIGNALS)
        self.signals = [NAN for _ in range(MAX_SIGNALS)]

    cdef fail(self, error):
        self.error = error
        self.failed = True

    cdef void step(self, int64_t tick, const Sample* sample, double* command) noexcept nogil:
        """Overwrite `command`, which holds the last one. Valid measurements are finite."""

    cdef void advance(self, const double* command) noexcept nogil:
        """After `step`: move on one tick, knowing the saturated command that was really sent."""

    cdef void coast(self, const double* command) noexcept nogil:
        """Move on one tick that had no frame, during which the plant held `command`."""

    def close(self):
        """The session is over."""
