"""The controller's tick path: receive, decode, step, encode, send, without the GIL."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Realloc
from libc.stdint cimport int64_t

from fcs.link.frames cimport MAX_FRAME, CommandFrame, SensorFrame, decode_sensor, encode_command
from fcs.link.wire cimport FRAME, MAP, NOTHING, Received, Wire
from fcs.loop.pilot cimport Pilot
from fcs.realtime.clock cimport Clock

from fcs.link.handshake import MAX_HOLD_S

cdef enum:
    LOOK_AHEAD = 4096  # the most messages that are read before answering, however many more are queued


@cython.final
cdef class ControllerLoop:
    cdef Wire wire
    cdef Clock clock
    cdef Pilot pilot
    cdef readonly bint stopped
    cdef readonly int64_t answered
    cdef int64_t session, period_ns, longest_gap, newest_tick, poll_from, poll_until
    # Frames yet to be answered: at most delay_ticks of them can still be on time.
    cdef SensorFrame* backlog
    cdef int capacity, oldest, waiting

    def __init__(self, Wire wire not None, Clock clock not None):
        self.wire = wire
        self.clock = clock
        self.session = -1

    def __dealloc__(self):
        PyMem_Free(self.backlog)

    def engage(self, Pilot pilot not None, session):
        cdef void* backlog = PyMem_Realloc(self.backlog, session.delay_ticks * sizeof(SensorFrame))
        if not backlog:
            raise MemoryError
        self.backlog = <SensorFrame*>backlog
        self.capacity = session.delay_ticks
        self.oldest = self.waiting = 0
        self.pilot = pilot
        self.session = session.session
        self.period_ns = round(1e9 / session.rate_hz) if session.mode == "realtime" else 0
        # The plant closes a session before it gets further ahead than this.
        self.longest_gap = round(MAX_HOLD_S * session.rate_hz) + session.delay_ticks + 1
        self.newest_tick = session.tick - 1

    def stop(self):
        self.stopped = True

    def run(self, double quiet_s):
        """Answer frames. Return True at a handshake message, or False on stop, law failure or `quiet_s` of
        silence."""
        cdef bint is_map
        with nogil:
            is_map = self.serve(<int64_t>(quiet_s * 1e9))
        return is_map

    cdef bint serve(self, int64_t quiet_ns) noexcept nogil:
        cdef int64_t now = self.clock.now()
        cdef int64_t give_up = now + quiet_ns
        cdef int64_t empty_at = 0  # when the wire was last found empty
        cdef int read_ahead = 0
        cdef Received received
        while not self.stopped:
            received = self.wire.receive()
            if received == MAP:
                return True
            if received == FRAME:
                self.queue()
            read_ahead += 1
            if self.waiting and (received == NOTHING or read_ahead > LOOK_AHEAD or self.is_fresh(empty_at)):
                now, empty_at = self.answer(), 0
                if self.pilot.law.failed:
                    return False
                give_up = now + quiet_ns
                read_ahead = 0
            elif not self.waiting:
                read_ahead = 0
                empty_at = now if received == NOTHING else 0  # `now` was read before the receive
                now = self.clock.now()
                if now >= give_up:
                    return False
                if received == NOTHING:
                    self.clock.expect(&self.wire.watch, now, self.poll_from, self.poll_until, give_up)
        return False

    cdef inline bint is_fresh(self, int64_t empty_at) noexcept nogil:
        """Return whether the frame is certainly recent, so that there is no need to look for newer ones."""
        return not self.period_ns or (empty_at and self.clock.now() - empty_at < self.period_ns // 2)

    cdef void queue(self) noexcept nogil:
        cdef SensorFrame frame
        if not decode_sensor(self.wire.data, self.wire.size, &frame):
            self.wire.drops.malformed += 1
        elif frame.session != self.session:
            self.wire.drops.stale_session += 1
        elif frame.tick <= self.newest_tick:
            self.wire.drops.duplicate += 1
            if frame.tick == self.newest_tick and not self.waiting:
                self.wire.repeat_frame()  # the plant has not had the answer
        elif frame.tick - self.newest_tick > self.longest_gap:
            self.wire.drops.malformed += 1
        else:
            self.newest_tick = frame.tick
            while self.waiting and self.backlog[self.oldest].tick + self.capacity <= frame.tick:
                self.wire.drops.late += 1  # its command was already due when this frame was sent
                self.pop()
            self.backlog[(self.oldest + self.waiting) % self.capacity] = frame
            self.waiting += 1

    cdef inline void pop(self) noexcept nogil:
        self.oldest = (self.oldest + 1) % self.capacity
        self.waiting -= 1

    cdef int64_t answer(self) noexcept nogil:
        """Answer the oldest frame, and return the time at which that was done."""
        cdef CommandFrame command
        cdef unsigned char encoded[MAX_FRAME]
        cdef int64_t started = self.clock.now()
        self.pilot.answer(&self.backlog[self.oldest], &command)
        cdef int64_t finished = self.clock.now()
        command.execution_ns = finished - started
        if not self.pilot.law.failed:
            self.wire.send_frame(encoded, encode_command(&command, encoded))
        self.pop()
        self.answered += 1
        self.clock.yield_core(finished)
        finished = self.clock.now()
        self.poll_from = self.clock.wake_time(finished, started + self.period_ns)
        self.poll_until = max(finished, started + self.period_ns) + self.clock.poll_ns
        return finished
