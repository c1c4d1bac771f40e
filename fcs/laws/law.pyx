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
        """Send the first `signal_count` entries of `signals` with each command from now on."""
        self.signal_count = min(signal_count, <int>MAX_SIGNALS)
        self.signals = [NAN for _ in range(MAX_SIGNALS)]

    cdef fail(self, error):
        self.error = error
        self.failed = True

    cdef void step(self, int64_t tick, const Sample* sample, double* command) noexcept nogil:
        """Compute the new `command`, which holds the previous one on entry. Valid measurements are finite."""

    cdef void advance(self, const double* command) noexcept nogil:
        """Advance by one tick after `step`, given the saturated command that was actually sent."""

    cdef void coast(self, const double* command) noexcept nogil:
        """Advance over a tick that had no frame, during which the plant held `command`."""

    def close(self):
        """Release any resources at the end of the session."""
