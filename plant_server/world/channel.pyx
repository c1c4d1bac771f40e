"""One direction of a faulty link: a seeded queue, counted in ticks, that delivers one packet a tick."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int64_t

from fcs.types cimport Sample
from plant_server.world.random cimport uniform
from plant_server.world.schedule cimport Effect, Stimulus, Schedule

cdef enum:
    HELD_BACK_TICKS = 2


def longest_delay(stimuli):
    """Return the longest total delay in ticks, adding only delays that are active at the same time."""
    delays = [stimulus for stimulus in stimuli if stimulus.effect in (Effect.DELAY, Effect.JITTER)]
    edges = sorted([(one.start, one.a) for one in delays] + [(one.end, -one.a) for one in delays])
    longest = total = 0
    for _, change in edges:
        total += change
        longest = max(longest, total)
    return int(longest)


@cython.final
cdef class Channel:
    def __cinit__(self, stimuli, earlier=()):
        cdef int64_t i
        self.faults = Schedule(stimuli, earlier)
        self.perfect = not stimuli
        self.size = longest_delay(stimuli) + HELD_BACK_TICKS + 2
        self.slots = <Packet*>PyMem_Malloc(self.size * sizeof(Packet))
        if not self.slots:
            raise MemoryError
        for i in range(self.size):
            self.slots[i].due = -1

    def __dealloc__(self):
        PyMem_Free(self.slots)

    cdef void send(self, int64_t tick, const Sample* load) noexcept nogil:
        cdef bint lost = False, copied = False, held_back = False
        cdef int64_t due = tick
        cdef Stimulus* fault
        cdef double draw
        cdef int i
        self.faults.move_to(tick)
        for i in range(self.faults.active_count):
            fault = self.faults.active[i]
            draw = uniform(fault.stream, tick)
            if fault.effect == Effect.DELAY:  # a: ticks
                due += <int64_t>fault.a
            elif fault.effect == Effect.JITTER:
                due += <int64_t>(draw * (fault.a + 1))
            elif draw < fault.a:  # a: a probability
                lost |= fault.effect == Effect.LOSE
                copied |= fault.effect == Effect.DUPLICATE
                held_back |= fault.effect == Effect.REORDER
        if lost:
            self.tally.lost += 1
            return
        if held_back:
            self.tally.reordered += 1
            due += HELD_BACK_TICKS
        self.place(tick, due, held_back, load)
        if copied:
            self.tally.duplicated += 1
            self.place(tick, due + 1, True, load)

    cdef void place(self, int64_t sent, int64_t due, bint stray, const Sample* load) noexcept nogil:
        """Queue a packet. If two are due on the same tick, only the newer one is delivered.

        A duplicate or reordered packet keeps its slot, since otherwise none would ever arrive.
        """
        cdef Packet* slot = &self.slots[due % self.size]
        if slot.due == due:
            self.tally.overtaken += 1
            if slot.stray:
                return
        slot[0] = Packet(sent, due, stray, load[0])

    cdef const Packet* deliver(self, int64_t tick) noexcept nogil:
        cdef Packet* slot = &self.slots[tick % self.size]
        return slot if slot.due == tick else NULL

    cdef void exchange(self, Channel amended, int64_t tick) noexcept nogil:
        """Switch to the `amended` faults, like `Schedule.exchange`. Packets in transit at `tick` still
        arrive."""
        cdef int64_t i
        self.faults.exchange(amended.faults)
        self.perfect = amended.perfect
        if amended.size > self.size:
            for i in range(self.size):
                if self.slots[i].due >= tick:
                    amended.slots[self.slots[i].due % amended.size] = self.slots[i]
            self.slots, amended.slots, self.size = amended.slots, self.slots, amended.size
