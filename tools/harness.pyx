"""What the tests, the fuzzer and the benchmarks need of the compiled classes. No flight build holds it."""

from libc.stdint cimport int64_t

from fcs.laws.built_in.identifier cimport Identifier
from fcs.link.frames cimport MAX_FRAME, MAX_SKIPS, CommandFrame, SensorFrame, encode_command, encode_sensor
from fcs.link.wire cimport FRAME, Wire
from fcs.loop.pilot cimport Pilot
from fcs.realtime.clock cimport Clock, PollSet
from fcs.types cimport MAX_SIGNALS, N_STATES


cdef class FakeClock(Clock):
    """Time passes only in `on_sleep(until_ns)`, which a subclass defines and which moves `now_ns`."""

    cdef public int64_t now_ns

    def stay_awake(self, lead_ns, poll_ns, rest_ns, shares_core):
        pass

    cdef int64_t now(self) noexcept nogil:
        return self.now_ns

    cdef void sleep(self, PollSet* watch, int64_t until) noexcept nogil:
        with gil:
            self.on_sleep(until)


def take_frame(Wire wire not None):
    """The next message, if it is a frame."""
    return wire.last_message() if wire.receive() == FRAME else None


def pack_sensor(SensorFrame frame):
    cdef unsigned char out[MAX_FRAME]
    return out[:encode_sensor(&frame, out)]


def pack_command(fields):
    cdef unsigned char out[MAX_FRAME]
    skips = len(fields["skipped"])
    padded = fields["skipped"] + [[0, 0]] * (MAX_SKIPS - skips)
    count = len(fields["signals"])
    signals = {"signal_count": count, "signals": fields["signals"] + [0] * (MAX_SIGNALS - count)}
    cdef CommandFrame frame = fields | signals | {"skips": skips, "skipped": padded}
    return out[:encode_command(&frame, out)]


def repeat(Pilot pilot not None, frames, int64_t count):
    """Answer 16 `frames` in turn on the next `count` ticks, to time the step without Python."""
    cdef SensorFrame cycle[16]
    cdef SensorFrame* frame
    cdef CommandFrame out
    for i in range(16):
        cycle[i] = frames[i]
    for _ in range(count):
        frame = &cycle[pilot.next_tick % 16]
        frame.tick = frame.sample_tick = pilot.next_tick
        pilot.answer(frame, &out)


def weights(Identifier model not None):
    return [[model.columns[j][i] for j in range(N_STATES)] for i in range(N_STATES)]


def betas(Identifier model not None):
    return [model.beta[i] for i in range(N_STATES)]
