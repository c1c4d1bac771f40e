"""The ticks of one flight. Every mode drives these same steps, and none of them reads a clock.

`ready` prepares the `frame` of `tick`, unless the flight is held. Answers come in through `accept`.
`advance` applies the command that is due, and integrates.
"""

cimport cython
from libc.math cimport NAN, fabs, isfinite, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset
from posix.unistd cimport usleep

from fcs.link.frames cimport CommandFrame
from fcs.types cimport ALTITUDE, ALTITUDE_REF, ELEVATOR, N_INPUTS, N_TELEMETRY, VELOCITY, VELOCITY_REF, Sample
from plant_server.flight.steering cimport Offer, Steering
from plant_server.record.ring cimport (__ATOMIC_ACQUIRE, __ATOMIC_RELEASE, REGULAR, Flag, Ring, Row,
                                       __atomic_load_n, __atomic_store_n)
from plant_server.world.channel cimport Channel, Packet
from plant_server.world.plant cimport POSITION
from plant_server.world.schedule cimport Schedule
from plant_server.world.sensors cimport measure

import struct

LONG_WAIT_S = 0.1  # a shorter wait for a first measurement is not reported

cdef enum:
    READER_SLACK = 6000  # rows by which the ring's reader may lag, in addition to half a second


@cython.final
cdef class Flight:
    def __init__(self, plan):
        scenario, stimuli = plan.scenario, plan.stimuli
        self.plant = plan.plant()
        self.sensor_faults = Schedule(stimuli.sensors)
        self.downlink = Channel(stimuli.downlink)
        self.uplink = Channel(stimuli.uplink)
        self.ticks = scenario.ticks
        self.delay = scenario.delay_ticks
        self.long_wait = round(LONG_WAIT_S * scenario.rate_hz)
        self.ring = Ring(scenario.hold_ticks + self.delay + round(scenario.rate_hz / 2) + READER_SLACK)
        self.command = plan.trim.input
        self.last_answered = self.newest_command = self.breach = self.prepared = self.session_tick = -1
        self.steering = Steering()
        self.fork = plan.past.tick if plan.past else 0
        self.irregular = (plan.past.irregular if plan.past else b"") + struct.pack("q", -1)
        self.next_irregular = <const int64_t*><const char*>self.irregular

    cdef bint flying(self) noexcept nogil:
        return self.tick < self.ticks and self.breach < 0 and not self.stopped

    cdef bint ready(self) noexcept nogil:
        if self.attend():
            return False
        if self.prepared < self.tick:
            self.prepare()
        return self.prepared == self.tick

    cdef bint attend(self) noexcept nogil:
        """Carry out the steering's requests. Return True if the flight must hold."""
        cdef int64_t orders = __atomic_load_n(&self.steering.orders, __ATOMIC_ACQUIRE)
        cdef bint holds = self.tick >= __atomic_load_n(&self.steering.hold_at, __ATOMIC_ACQUIRE)
        if __atomic_load_n(&self.steering.offer, __ATOMIC_ACQUIRE) == Offer.PENDING:
            self.take_offer()
        if holds and (not self.attended or self.last_answered + 1 >= self.tick):
            self.publish()
            __atomic_store_n(&self.steering.obeyed, orders, __ATOMIC_RELEASE)
        return holds

    cdef void take_offer(self) noexcept nogil:
        cdef bint in_time = self.prepared < self.steering.offer_tick
        if in_time:
            self.plant.stimuli.exchange(self.steering.vehicle)
            self.sensor_faults.exchange(self.steering.sensors)
            self.downlink.exchange(self.steering.downlink, self.tick)
            self.uplink.exchange(self.steering.uplink, self.tick)
        __atomic_store_n(&self.steering.offer, Offer.SETTLED if in_time else Offer.TOO_LATE, __ATOMIC_RELEASE)

    cdef bint restarts(self) noexcept nogil:
        """After `ready`, return whether the parent started a session on this tick and the branch has not yet.
        """
        return self.parent_flags & Flag.SESSION and self.session_tick != self.tick

    cdef void prepare(self) noexcept nogil:
        cdef const Packet* packet
        cdef Sample* sample = &self.frame.sample
        cdef int i
        if self.tick >= self.room_until:
            self.room_until = self.tick + ROOM
            while not self.ring.has_room(self.room_until):
                if self.stopped:
                    return
                usleep(100)
        self.prepared = self.tick
        self.plant.enter(self.tick)
        self.plant.references(sample.reference)
        measure(self.sensor_faults, self.tick, self.plant.z, sample)

        cdef Row* row = self.ring.row(self.tick)
        row.tick = self.tick
        memcpy(row.state, self.plant.z, sizeof(row.state))
        memcpy(row.actuators, self.plant.z + POSITION, sizeof(row.actuators))
        row.reference[0] = sample.reference[VELOCITY_REF]
        row.reference[1] = sample.reference[ALTITUDE_REF]
        row.answer[0] = row.answer[1] = NAN
        for i in range(N_TELEMETRY):
            row.telemetry[i] = NAN
        for i in range(self.columns):
            self.ring.signals(self.tick)[i] = NAN
        row.round_trip_us = row.lateness_us = row.execution_us = NAN
        row.valid = sample.valid
        memcpy(row.measured, sample.state, sizeof(row.measured))
        row.flags = Flag.SESSION if self.tick == self.session_tick else 0
        self.parent_flags = REGULAR
        if self.next_irregular[0] == self.tick:
            self.parent_flags = self.next_irregular[1]
            self.next_irregular += 2
            row.flags |= self.parent_flags & (Flag.CONSUMED | Flag.LATE)

        self.frame.tick = self.frame.sample_tick = self.tick
        if not self.downlink.perfect:
            self.downlink.send(self.tick, sample)
            packet = self.downlink.deliver(self.tick)
            if packet:
                self.frame.sample_tick = packet.sent
                sample[0] = packet.load
            else:
                self.frame.sample_tick = -1
                memset(sample, 0, sizeof(Sample))

    cdef Row* accept(self, const CommandFrame* answer) noexcept nogil:
        """Record the answer to a frame that was sent after `last_answered`. A late one will never act."""
        cdef Row* row = self.ring.row(answer.tick)
        if not self.parent_flags & Flag.ANSWERED:  # the parent never received this answer
            self.last_answered = answer.tick
            return row
        memcpy(row.answer, answer.command, sizeof(row.answer))
        memcpy(row.telemetry, answer.telemetry, sizeof(row.telemetry))
        cdef int i
        for i in range(min(answer.signal_count, self.declared)):
            if self.column_of[i] >= 0:
                self.ring.signals(answer.tick)[self.column_of[i]] = answer.signals[i]
        row.flags |= Flag.ANSWERED | Flag.CONSUMED
        if answer.tick + self.delay < self.tick:
            row.flags |= Flag.LATE
        if answer.previous > self.last_answered:
            self.mark_consumed(answer)
        self.count_problems(answer, row)
        self.last_answered = answer.tick
        return row

    cdef void mark_consumed(self, const CommandFrame* answer) noexcept nogil:
        """Some answers were lost. Mark their frames as consumed, except those that the law skipped."""
        cdef int64_t first = self.last_answered + 1, last = answer.previous
        cdef int64_t tick
        cdef int i
        for tick in range(first, last + 1):
            self.ring.row(tick).flags |= Flag.CONSUMED
        for i in range(answer.skips):
            for tick in range(max(first, answer.skipped[i][0]), min(last, answer.skipped[i][1]) + 1):
                self.ring.row(tick).flags &= ~Flag.CONSUMED

    cdef void count_problems(self, const CommandFrame* answer, Row* row) noexcept nogil:
        if answer.rejected or not (isfinite(answer.command[0]) and isfinite(answer.command[1])):
            row.flags |= Flag.REJECTED
            if not self.rejected:
                self.first_rejected = answer.tick
            self.rejected += 1
        self.missing = answer.missing
        self.waited = self.waited + 1 if answer.missing else 0
        if answer.missing:
            row.flags |= Flag.WAITING
            self.waiting += 1
            if self.waited == self.long_wait and not self.long_missing:
                self.long_wait_at = answer.tick
                self.long_missing = answer.missing

    cdef void set_commands(self, const double* command) noexcept nogil:
        """Set the actuator commands. An actuator whose command is not finite keeps its last one."""
        cdef int i
        for i in range(N_INPUTS):
            if isfinite(command[i]):
                self.command[i] = command[i]

    cdef void apply_due_command(self, Row* row) noexcept nogil:
        """Apply the command that is due. Misses are counted here, before any injected uplink fault."""
        cdef const Row* source = self.ring.row(self.tick - self.delay)
        cdef const Packet* packet
        cdef Sample load
        if source.flags & (Flag.ANSWERED | Flag.LATE) != Flag.ANSWERED:
            self.missed += 1
            self.missed_before_fork += self.tick < self.fork
            row.flags |= Flag.MISSED
        elif self.uplink.perfect:
            self.set_commands(source.answer)
        else:
            memset(&load, 0, sizeof(load))
            memcpy(load.state, source.answer, sizeof(self.command))
            self.uplink.send(self.tick, &load)
        if not self.uplink.perfect:
            packet = self.uplink.deliver(self.tick)
            if packet and packet.sent > self.newest_command:
                self.newest_command = packet.sent
                self.set_commands(packet.load.state)

    cdef void advance(self) noexcept nogil:
        cdef Row* row = self.ring.row(self.tick)
        cdef int i
        if self.tick >= self.delay:
            self.apply_due_command(row)
        for i in range(N_INPUTS):
            row.command[i] = self.command[i] + self.plant.excitation[i]
        self.error[0] = fabs(row.state[VELOCITY] - row.reference[0])
        self.error[1] = fabs(row.state[ALTITUDE] - row.reference[1])
        for i in range(2):
            self.peak_error[i] = max(self.peak_error[i], self.error[i])
        self.plant.step(row.command)
        cdef double moved = self.plant.z[POSITION + ELEVATOR] - row.actuators[ELEVATOR]
        self.squared_travel += moved * moved
        if not self.parent_flags & Flag.CONSUMED:  # as in the parent, the controller never got this frame
            self.last_answered = self.tick
        self.tick += 1
        self.breach = self.plant.outside()
        if self.tick % 16 == 0 or not self.attended or self.plant.dt > 0.005:
            self.publish()

    cdef void publish(self) noexcept nogil:
        """Publish the rows that can no longer change. Answers come in order, so none can arrive for them."""
        self.ring.publish(min(self.tick, self.last_answered + 1) if self.attended else self.tick)

    def name_signals(self, tuple signals):
        """Declare the signals of the session about to open. The first session's become the record's columns.
        """
        if self.signals is None:
            self.signals, self.columns = signals, len(signals)
            if signals:
                self.ring.widen(len(signals))
        self.declared = len(signals)
        for i, name in enumerate(signals):
            self.column_of[i] = self.signals.index(name) if name in self.signals else -1

    def open_session(self, int64_t session, signals):
        """A new controller takes over from this tick on."""
        self.name_signals(signals)
        self.frame.session = session
        if self.prepared == self.tick:
            self.ring.row(self.tick).flags |= Flag.SESSION
        self.session_tick, self.last_answered = self.tick, self.tick - 1
        self.attended = True

    def close_session(self):
        self.attended = False
        self.publish()

    def holds(self):
        """Call `attend` from Python."""
        return self.attend()

    @property
    def is_flying(self):
        return self.flying()

    @property
    def restart_due(self):
        return self.prepared == self.tick and self.restarts()

    def stop(self):
        self.stopped = True

    @property
    def actuators(self):
        return tuple([self.plant.z[POSITION + i] for i in range(N_INPUTS)])

    @property
    def elevator_rate_rms(self):
        return sqrt(self.squared_travel / max(self.tick, 1)) / self.plant.dt

    @property
    def outside(self):
        """The name and value of the state that left the envelope, if one did."""
        return None if self.breach < 0 else self.plant.departure(self.breach)

    @property
    def injected(self):
        return {"sensors": self.downlink.tally, "commands": self.uplink.tally}
