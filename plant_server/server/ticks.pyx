"""The plant's tick path: release, send, integrate, receive, without the GIL. See docs/protocol.md."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport INT64_MAX, int64_t
from libc.string cimport memcpy, memset

from fcs.link.frames cimport MAX_FRAME, CommandFrame, decode_command, encode_sensor
from fcs.link.wire cimport DROPPED, FRAME, IGNORED, MAP, MAX_MESSAGE, NOTHING, Received, Wire
from fcs.realtime.clock cimport Clock
from plant_server.flight.flight cimport Flight
from plant_server.flight.histogram cimport Histogram
from plant_server.record.ring cimport (__ATOMIC_ACQUIRE, __ATOMIC_RELEASE, Flag, Row, __atomic_load_n,
                                       __atomic_store_n)

from fcs.link import handshake


cdef extern from "<string.h>" nogil:
    void* memmem(const void* data, size_t size, const char* wanted, size_t wanted_size)

cpdef enum TickResult:
    GO_ON
    ENDED
    MESSAGE  # a handshake message for the state machine
    RESTART  # a branch needs a new session here, as its parent had
    SILENT
    TIMED_OUT

cdef enum:
    UNTIMED = -1  # a session's first frame waits for the controller to set up
    PING_EVERY_NS = 250_000_000
    PAUSED_PING_NS = 40_000_000  # often enough that the controller does not start to look for another plant
    PAUSED_POLL_NS = 1_000_000  # the interval between checks of the steering while paused
    SOONEST_REPEAT_NS = 25_000
    LOCKSTEP_REPEAT_NS = 1_000_000
    LATEST_REPEAT_NS = 100_000_000
    # At most this many are read once a release is due, so that a flood cannot stall the plant.
    OVERTIME_MESSAGES = 64

cdef struct KeptMessage:  # handed to the main thread, which decodes and reports it
    int64_t pending
    bint unread  # it had several parts, or was too large
    int64_t last_sent
    int64_t session  # the one that was open, or -1
    int size
    unsigned char data[MAX_MESSAGE]

cdef struct Notice:  # a handshake message that the tick path sends
    int size
    unsigned char data[MAX_FRAME]


cdef Notice notice(message):
    cdef bytes encoded = handshake.encode(message)
    cdef Notice copy
    copy.size = len(encoded)
    memcpy(copy.data, <const char*>encoded, copy.size)
    return copy


cdef take(KeptMessage* kept):
    if not __atomic_load_n(&kept.pending, __ATOMIC_ACQUIRE):
        return None
    data = kept.data[:min(kept.size, <int>MAX_MESSAGE)]
    message = data, kept.size, kept.unread, kept.last_sent, kept.session
    __atomic_store_n(&kept.pending, 0, __ATOMIC_RELEASE)
    return message


cdef inline int64_t later(int64_t now, double wait_s) noexcept nogil:
    return now + <int64_t>(wait_s * 1e9) if wait_s < 1e9 else INT64_MAX


@cython.final
cdef class PlantLoop:
    cdef Flight flight
    cdef Wire wire
    cdef Clock clock
    cdef readonly Histogram round_trip, lateness, execution
    cdef readonly int64_t slips, lost_ns, stalls, stall_ns, stall_tick  # the last two: latest stall
    cdef readonly int64_t pauses
    cdef int64_t paused_at
    cdef readonly bint running  # true on the real-time schedule; otherwise each frame waits for its answer
    cdef bint realtime, closing
    cdef double answer_timeout_s
    cdef int64_t period_ns, hold_ticks, release, sent_at, done_at, last_sent, first_tick, give_up
    cdef int64_t* released  # when each recent frame was due to leave
    cdef int64_t repeat_at, repeat_gap  # when to resend a frame that may have been lost
    cdef Notice busy, ping, question
    cdef int64_t question_for  # the session that `question` has yet to be sent to, or -1
    cdef int64_t reply_due
    cdef KeptMessage bad, failure, reply

    def __init__(self, Flight flight not None, Wire wire not None, Clock clock not None, scenario, realtime):
        self.flight = flight
        self.wire = wire
        self.clock = clock
        self.realtime = realtime
        self.period_ns = round(1e9 / scenario.rate_hz)
        self.hold_ticks = scenario.hold_ticks
        self.answer_timeout_s = scenario.link.answer_timeout_s
        self.round_trip, self.lateness, self.execution = Histogram(), Histogram(), Histogram()
        self.busy = notice(handshake.Refused("busy"))
        self.ping = notice(handshake.Ping())
        self.question_for, self.reply_due, self.paused_at = -1, INT64_MAX, -1
        cdef size_t size = (flight.ring.mask + 1) * sizeof(int64_t)
        self.released = <int64_t*>PyMem_Malloc(size)
        if not self.released:
            raise MemoryError
        memset(self.released, 0xFF, size)

    def __dealloc__(self):
        PyMem_Free(self.released)

    def admit(self, int64_t session, signals):
        self.flight.open_session(session, signals)
        self.first_tick = self.flight.tick
        self.last_sent = self.flight.tick - 1
        self.reply_due = INT64_MAX

    def dismiss(self, bint freeze):
        self.flight.close_session()
        self.running = self.running and not freeze
        self.reply_due = INT64_MAX

    def ask(self, tune):
        """Queue `tune` for the controller, from any thread, one at a time. `take_reply` gets the answer."""
        take(&self.reply)
        self.question = notice(tune)
        __atomic_store_n(&self.question_for, tune.session, __ATOMIC_RELEASE)

    def has_reply(self):
        return __atomic_load_n(&self.reply.pending, __ATOMIC_ACQUIRE)

    def take_reply(self):
        return take(&self.reply)

    def wait_for_reply(self):
        """Wait for the reply on the tick thread, before a session's first frame. Return False if none came.
        """
        with nogil:
            while not (self.reply.pending or self.flight.stopped or self.is_overdue()):
                if self.receive() == NOTHING:
                    self.clock.sleep(&self.wire.watch, self.reply_due)
        return self.reply.pending

    def give_up_after(self, double wait_s):
        """Time out if there is no session `wait_s` from now."""
        self.give_up = later(self.clock.now(), wait_s)

    def run(self):
        """Fly until the state machine is needed."""
        cdef TickResult outcome = TickResult.GO_ON
        with nogil:
            while outcome == TickResult.GO_ON:
                if not self.flight.flying():
                    outcome = TickResult.ENDED
                elif not (self.running or self.flight.attended):
                    outcome = self.listen()
                elif self.is_overdue():
                    outcome = TickResult.SILENT
                elif not self.flight.ready():
                    outcome = self.wait_while_paused()
                elif self.flight.restarts():
                    outcome = TickResult.RESTART
                elif not self.flight.parent_flags & Flag.CONSUMED:
                    self.flight.advance()
                elif self.running:
                    outcome = self.paced_tick()
                else:
                    outcome = self.lockstep_tick()
        return outcome

    def settle(self):
        """Wait for the last tick's answer for as long as any other answer is allowed."""
        cdef int64_t until = self.release + (self.flight.delay + self.hold_ticks) * self.period_ns
        with nogil:
            while self.running and self.expecting() and not self.flight.stopped and self.clock.now() < until:
                if self.receive() == NOTHING:
                    self.wait_for_answer(self.clock.now(), until)

    def wait_for_bye(self):
        """After the flight, wait for a handshake message from the controller. Return False on timeout."""
        cdef TickResult outcome
        self.closing = True
        with nogil:
            outcome = self.listen()
        return outcome == TickResult.MESSAGE

    def take_bad_message(self):
        """Return the first bad message since the last call, for `diagnosis.explain`, or None. Thread-safe."""
        return take(&self.bad)

    def take_failure(self):
        """Return the first `failed` message since the last call, or None. Thread-safe."""
        return take(&self.failure)

    cdef void keep(self, KeptMessage* kept, bint unread) noexcept nogil:
        if not __atomic_load_n(&kept.pending, __ATOMIC_ACQUIRE):
            kept.unread, kept.last_sent, kept.size = unread, self.last_sent, self.wire.size
            kept.session = self.flight.frame.session if self.flight.attended else -1
            memcpy(kept.data, self.wire.data, min(self.wire.size, <int>MAX_MESSAGE))
            __atomic_store_n(&kept.pending, 1, __ATOMIC_RELEASE)

    cdef TickResult listen(self) noexcept nogil:
        cdef Received received
        while self.closing or not self.flight.stopped:
            if self.clock.now() >= self.give_up:
                return TickResult.TIMED_OUT
            self.flight.attend()
            received = self.receive()
            if received == MAP:
                return TickResult.MESSAGE
            if received == NOTHING:
                self.clock.sleep(&self.wire.watch, self.give_up)
        return TickResult.ENDED

    cdef TickResult wait_while_paused(self) noexcept nogil:
        """Wait while the flight is held. The next frame then waits for its answer, as the first one does."""
        cdef int64_t now, ping_at = self.clock.now() + PAUSED_PING_NS
        cdef Received received
        self.pauses += self.flight.tick != self.paused_at
        self.paused_at = self.flight.tick
        while self.flight.attend() and not self.flight.stopped:
            now = self.clock.now()
            self.release, self.first_tick = now + self.period_ns + PAUSED_POLL_NS, self.flight.tick
            self.running = self.running and not self.flight.attended
            received = self.receive()
            if received == MAP:
                return TickResult.MESSAGE
            if not self.flight.attended:
                if now >= self.give_up:
                    return TickResult.TIMED_OUT
            elif now >= ping_at:
                ping_at = now + PAUSED_PING_NS
                if not self.wire.tell_peer(self.ping.data, self.ping.size):
                    return TickResult.SILENT
            if received != NOTHING:
                continue
            if self.is_overdue() or (self.expecting() and now >= later(self.sent_at, self.answer_timeout_s)):
                return TickResult.SILENT
            if self.expecting():
                self.wait_for_answer(now, now + PAUSED_POLL_NS)
            else:
                self.clock.sleep(&self.wire.watch, now + PAUSED_POLL_NS)
        return TickResult.GO_ON

    cdef inline bint is_overdue(self) noexcept nogil:
        return self.reply_due != INT64_MAX and self.clock.now() >= self.reply_due

    cdef void put_question(self) noexcept nogil:
        if self.flight.attended and self.question_for == self.flight.frame.session:
            self.wire.tell_peer(self.question.data, self.question.size)
            self.reply_due = later(self.clock.now(), self.answer_timeout_s)
        __atomic_store_n(&self.question_for, -1, __ATOMIC_RELEASE)

    cdef TickResult lockstep_tick(self) noexcept nogil:
        cdef int64_t now = self.clock.now()
        cdef int64_t until = later(now, self.answer_timeout_s)
        cdef int64_t ping_at = now + PING_EVERY_NS
        cdef bint gone
        cdef bint catching_up = self.flight.tick < self.flight.fork
        self.send(UNTIMED if self.flight.tick == self.first_tick or catching_up else now, now)
        while True:
            if self.receive() == NOTHING:
                self.wait_for_answer(now, min(until, ping_at))
            elif not self.expecting():
                break
            now = self.clock.now()
            if self.flight.stopped:
                return TickResult.ENDED
            gone = False
            if now >= ping_at:
                ping_at = now + PING_EVERY_NS
                gone = not self.wire.tell_peer(self.ping.data, self.ping.size)
            if gone or now >= until:
                # This process may have been the one that stalled, with the answer behind other messages.
                for _ in range(OVERTIME_MESSAGES):
                    self.receive()
                if self.expecting():
                    return TickResult.SILENT
                break
        if self.realtime and not catching_up:
            self.running = True
            self.release = self.clock.now() + self.period_ns
        self.flight.advance()
        return TickResult.GO_ON

    cdef TickResult paced_tick(self) noexcept nogil:
        cdef TickResult outcome = self.wait_for_release()
        if outcome != TickResult.GO_ON:
            return outcome
        cdef int64_t now = self.clock.now()
        if not self.flight.attended:
            if now >= self.give_up:
                return TickResult.TIMED_OUT
        elif self.flight.tick - self.flight.delay - self.flight.last_answered > self.hold_ticks:
            return TickResult.SILENT
        else:
            self.send(self.release, now)

        cdef Row* row = self.flight.ring.row(self.flight.tick)
        cdef int64_t late_ns = now - self.release
        row.lateness_us = late_ns / 1000.0
        self.lateness.add(late_ns)
        if 4 * late_ns > self.period_ns:
            row.flags |= Flag.SLIPPED
            self.slips += 1
            self.lost_ns += late_ns
            if late_ns > self.hold_ticks * self.period_ns:
                self.stall_ns, self.stall_tick = late_ns, self.flight.tick
                self.stalls += 1
            self.release = now  # never a burst of catch-up ticks
        self.release += self.period_ns
        self.done_at = now + self.clock.poll_ns  # an estimate, replaced when the answer comes
        self.flight.advance()
        return TickResult.GO_ON

    cdef TickResult wait_for_release(self) noexcept nogil:
        cdef int overtime = 0
        cdef int64_t now, wake
        cdef Received received
        while not self.flight.stopped:
            # Read the clock first: an answer that came before the deadline is then always seen.
            now = self.clock.now()
            if self.flight.attended and not self.expecting() and self.clock.spin(now, self.release):
                return TickResult.GO_ON
            received = self.receive()
            if received == MAP:
                return TickResult.MESSAGE
            if now >= self.release:
                overtime += 1
                if received == NOTHING or overtime > OVERTIME_MESSAGES:
                    return TickResult.GO_ON
            elif received != NOTHING:
                continue
            elif self.expecting() and (now < self.done_at or self.repeat_at < self.release):
                self.wait_for_answer(now, self.release)
            else:
                wake = self.clock.wake_time(self.done_at, self.release)
                self.clock.expect(&self.wire.watch, now, wake, self.release, self.release)
        return TickResult.ENDED

    cdef inline bint expecting(self) noexcept nogil:
        return self.flight.attended and self.flight.last_answered < self.last_sent

    cdef inline void wait_for_answer(self, int64_t now, int64_t until) noexcept nogil:
        if now >= self.repeat_at:
            self.wire.repeat_frame()
            self.repeat_gap = self.repeat_gap if self.running else min(2 * self.repeat_gap, LATEST_REPEAT_NS)
            self.repeat_at = now + self.repeat_gap
        until = min(until, self.repeat_at)
        self.clock.expect(&self.wire.watch, now, self.sent_at, self.sent_at + self.clock.poll_ns, until)

    cdef void send(self, int64_t due, int64_t now) noexcept nogil:
        cdef unsigned char encoded[MAX_FRAME]
        cdef bint repeats
        self.wire.send_frame(encoded, encode_sensor(&self.flight.frame, encoded))
        self.clock.yield_core(now)
        self.last_sent = self.flight.tick
        self.sent_at = now
        self.repeat_gap = max(self.period_ns // 4, SOONEST_REPEAT_NS) if self.running else LOCKSTEP_REPEAT_NS
        repeats = self.wire.often_loses if self.running else self.wire.can_lose
        self.repeat_at = now + self.repeat_gap if repeats else INT64_MAX
        self.released[self.flight.tick & self.flight.ring.mask] = due

    cdef Received receive(self) noexcept nogil:
        """Deal with one message. MAP is returned only when the state machine has a use for it."""
        cdef Received received = self.wire.receive()
        if __atomic_load_n(&self.question_for, __ATOMIC_ACQUIRE) >= 0:
            if received == FRAME or not self.expecting():  # the controller now has idle time to handle it
                self.put_question()
                if received == NOTHING:
                    return IGNORED  # a send can swallow the wire's signal of an arrival
        if received == NOTHING or received == IGNORED:
            return received
        cdef bint from_owner = self.flight.attended and self.wire.from_peer
        cdef bint wrong = False
        if received == DROPPED:
            wrong = True
        elif received == FRAME:
            wrong = not self.take_answer(from_owner)
        elif from_owner and memmem(self.wire.data, self.wire.size, b"\xa4type\xa5tuned", 11):
            self.keep(&self.reply, False)
            self.reply_due = INT64_MAX
        elif not self.flight.attended or (from_owner and self.closing):
            return MAP
        elif from_owner and memmem(self.wire.data, self.wire.size, b"\xa4type\xa6failed", 12):
            self.keep(&self.failure, False)
        elif not memmem(self.wire.data, self.wire.size, b"protocol", 8):
            self.wire.drops.malformed += 1  # decoding needs the GIL, but every hello holds that key
            wrong = True
        elif not from_owner:
            self.wire.tell_sender(self.busy.data, self.busy.size)
        if wrong and (from_owner or not self.flight.attended):
            self.keep(&self.bad, received == DROPPED)
        return FRAME

    cdef bint take_answer(self, bint from_owner) noexcept nogil:
        """False if the message had to be dropped."""
        cdef CommandFrame answer
        cdef int64_t tick, due = UNTIMED, now = self.clock.now()
        if not decode_command(self.wire.data, self.wire.size, self.flight.declared, &answer):
            self.wire.drops.malformed += 1
        elif not from_owner or answer.session != self.flight.frame.session:
            self.wire.drops.stale_session += 1
        elif answer.tick > self.last_sent:
            self.wire.drops.malformed += 1
        elif answer.tick <= self.flight.last_answered:
            self.wire.drops.duplicate += 1
            return self.wire.can_lose  # our own repeated frame may have caused the duplicate
        else:
            self.done_at = now
            # Frames that the controller skipped waited at least this long, and count too.
            for tick in range(self.flight.last_answered + 1, answer.tick + 1):
                due = self.released[tick & self.flight.ring.mask]
                if due != UNTIMED:
                    self.round_trip.add(now - due)
                    self.flight.ring.row(tick).round_trip_us = (now - due) / 1000.0
            if self.flight.accept(&answer).flags & Flag.LATE:
                self.wire.drops.late += 1
            if 0 <= answer.execution_ns < 1e15 and due != UNTIMED:
                self.execution.add(<int64_t>answer.execution_ns)
                self.flight.ring.row(answer.tick).execution_us = answer.execution_ns / 1000.0
            return True
        return False
