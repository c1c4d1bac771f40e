"""Turns sensor frames into safe commands, for any law and in every mode."""

cimport cython
from libc.math cimport NAN, fabs, isfinite
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memcpy

from fcs.laws.law cimport Law
from fcs.link.frames cimport MAX_SKIPS, CommandFrame, SensorFrame, command_fields
from fcs.numerics cimport clip
from fcs.types cimport ALL_VALID, ELEVATOR, N_INPUTS, N_REFERENCES, N_STATES, PHI

from fcs.errors import InputError
from fcs.laws.retuning import Tuner
from fcs.laws.spec import LawError

cdef double LARGEST_MEASUREMENT = 1e9
cdef double LARGEST_REFERENCE = 1e30
cdef double HANDOVER_S = 0.05
cdef double RETUNE_FADE_S = 0.25
# In ticks. A fade starts by holding the command, so starting one on every tick would open the loop.
cdef int FADES_APART = 10


def engage(controller, session):
    """Build a new law for `session`, and return its pilot."""
    law = controller.build(session)
    return Pilot(law, session, Tuner(controller.spec, controller.settings, law, session))


@cython.final
cdef class Pilot:
    """Runs one law for one session. Its state depends on the frames' tick numbers, never on a clock."""

    def __init__(self, Law law not None, session, tuner=None):
        self.law, self.tuner = law, tuner
        self.retune_schedule, self.retune_at = [], INT64_MAX
        self.next_tick = session.tick
        self.previous = self.newest_sample = -1
        self.command = session.actuators
        self.history_ticks = session.history_ticks
        self.handover = 1.0 if session.tick else 0.0
        self.handover_s = HANDOVER_S

    def schedule(self, int64_t tick, changes):
        """Schedule `changes` for just before `tick`, or the next tick if that has passed. Ticks must rise."""
        self.tuner.check(changes, "retunes")
        self.retune_schedule.append((tick, changes))
        self.retune_at = self.retune_schedule[0][0]

    def tune(self, changes):
        """Apply `changes` before `next_tick`. If they are refused, raise InputError; the law keeps flying."""
        self.follow_retune_schedule()
        try:
            self.retune(changes, "tune")
        except InputError:
            raise
        except BaseException as error:
            self.law.fail(error)
        if self.law.failed:
            raise InputError("tune: the law has failed")

    cdef inline void retune_if_due(self) noexcept nogil:
        if self.next_tick >= self.retune_at:
            with gil:
                self.follow_retune_schedule()

    cdef follow_retune_schedule(self):
        """Apply the retunes that are due. There is no caller to report a refusal to, so it fails the flight.
        """
        while self.retune_schedule and self.retune_schedule[0][0] <= self.next_tick:
            try:
                self.retune(self.retune_schedule.pop(0)[1], "retunes")
            except BaseException as error:
                self.law.fail(LawError(str(error)) if isinstance(error, InputError) else error)
        self.retune_at = self.retune_schedule[0][0] if self.retune_schedule else INT64_MAX

    cdef retune(self, changes, source):
        """Apply `changes`, and fade in the step that they would cause in the command."""
        changed = not self.law.failed and self.tuner.apply(changes, source)
        if changed and self.previous >= 0 and self.next_tick >= self.next_fade_at:
            self.handover, self.handover_s = 1.0, RETUNE_FADE_S
            self.next_fade_at = self.next_tick + FADES_APART

    cdef void answer(self, const SensorFrame* frame, CommandFrame* out) noexcept nogil:
        """Compute the command for `frame`. Ticks must rise, starting from the session's first."""
        cdef double wanted[N_INPUTS]
        cdef int i
        if self.next_tick < frame.tick:
            self.skipped[self.skips % MAX_SKIPS][0] = self.next_tick
            self.skipped[self.skips % MAX_SKIPS][1] = frame.tick - 1
            self.skips += 1
        while self.next_tick < frame.tick:
            self.retune_if_due()
            self.extrapolate()
            self.law.coast(self.command)
            self.next_tick += 1
        self.retune_if_due()
        self.take_in(frame)

        memcpy(wanted, self.command, sizeof(wanted))
        self.law.step(frame.tick, &self.sample, wanted)
        cdef bint rejected = not (isfinite(wanted[PHI]) and isfinite(wanted[ELEVATOR]))
        for i in range(N_INPUTS):
            if isfinite(wanted[i]):
                wanted[i] = clip(wanted[i], self.law.minimum[i], self.law.maximum[i])
                if self.handover == 1.0:
                    self.offset[i] = self.command[i] - wanted[i]
                else:
                    self.command[i] = clip(
                        wanted[i] + self.handover * self.offset[i], self.law.minimum[i], self.law.maximum[i]
                    )
            out.command[i] = self.command[i]
        # When taking over in mid-flight, start from the current actuator positions and fade into the law. The
        # fade waits for the law's first command, since the first frames may be empty.
        if self.offset[PHI] or self.offset[ELEVATOR]:
            self.handover = max(0.0, self.handover - self.law.dt / self.handover_s)
        self.law.advance(self.command)

        out.session = frame.session
        out.tick = frame.tick
        out.previous = self.previous
        out.execution_ns = NAN
        memcpy(out.telemetry, self.law.telemetry, sizeof(out.telemetry))
        self.report(rejected, out)
        self.previous = frame.tick
        self.next_tick = frame.tick + 1

    cdef void report(self, bint rejected, CommandFrame* out) noexcept nogil:
        """Add the law's signals, status and skipped frames. The last let a record replay despite lost
        answers."""
        cdef const int64_t* run
        out.rejected = out.missing = out.skips = out.signal_count = 0
        if not self.history_ticks:
            return
        if self.law.signal_count:
            out.signal_count = self.law.signal_count
            memcpy(out.signals, self.law.signals, out.signal_count * sizeof(double))
        out.rejected = rejected
        out.missing = self.law.needed & ~self.seen if self.seen or self.law.needed else ALL_VALID
        while out.skips < min(self.skips, <int64_t>MAX_SKIPS):
            run = self.skipped[(self.skips - 1 - out.skips) % MAX_SKIPS]
            if run[1] < out.tick - self.history_ticks:
                break
            memcpy(out.skipped[out.skips], run, sizeof(out.skipped[0]))
            out.skips += 1

    cdef void take_in(self, const SensorFrame* frame) noexcept nogil:
        cdef int i
        cdef bint news = frame.sample_tick > self.newest_sample  # not empty, repeated or out of order
        for i in range(N_REFERENCES):
            news &= fabs(frame.sample.reference[i]) <= LARGEST_REFERENCE
        if not news:
            self.extrapolate()
            return
        self.newest_sample = frame.sample_tick
        self.sample = frame.sample
        for i in range(N_STATES):
            if not fabs(self.sample.state[i]) <= LARGEST_MEASUREMENT:
                self.sample.valid &= ~(1 << i)
        self.seen |= self.sample.valid

    cdef void extrapolate(self) noexcept nogil:
        """Handle a tick with no new sample: mark all states invalid, and extrapolate the references."""
        cdef double* reference = self.sample.reference
        cdef double dt = self.law.dt
        cdef int i
        self.sample.valid = 0
        for i in range(0, N_REFERENCES, 3):
            reference[i] += dt * (reference[i + 1] + 0.5 * dt * reference[i + 2])
            reference[i + 1] += dt * reference[i + 2]

    def step(self, SensorFrame frame):
        """Call `answer` from Python. Frames are dicts, as `fcs.link.frames.unpack` returns them."""
        cdef CommandFrame out
        if frame.tick < self.next_tick:
            raise ValueError(f"frame {frame.tick} is older than the next one expected, {self.next_tick}")
        self.answer(&frame, &out)
        return command_fields(&out)
