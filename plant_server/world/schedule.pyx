"""Events in time, and which of them are in force."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport INT64_MAX, int64_t

from collections import defaultdict, deque


@cython.final
cdef class Schedule:
    def __cinit__(self, events, earlier=()):
        """To amend a schedule that is in use, give its events as `earlier`."""
        self.events = <Event*>PyMem_Malloc(len(events) * sizeof(Event))
        self.active = <Event**>PyMem_Malloc(len(events) * sizeof(Event*))
        self.origins = <int*>PyMem_Malloc(len(events) * sizeof(int))
        if not self.events or not self.active or not self.origins:
            raise MemoryError
        self.described = list(events)
        places = defaultdict(deque)
        for index, event in enumerate(earlier):
            places[event.identity].append(index)
        for event in events:
            twins = places.get(event.identity)
            self.events[self.count] = event._asdict()
            self.origins[self.count] = twins.popleft() if twins else -1
            self.count += 1

    def __dealloc__(self):
        PyMem_Free(self.events)
        PyMem_Free(self.active)
        PyMem_Free(self.origins)

    cdef void exchange(self, Schedule amended) noexcept nogil:
        """Go on with the `amended` events, whose tables the caller must keep alive. It gets ours to free."""
        cdef const Event* origin
        cdef int i
        for i in range(amended.count):
            if amended.origins[i] >= 0:
                origin = &self.events[amended.origins[i]]
                amended.events[i].memory, amended.events[i].b = origin.memory, origin.b
        self.events, amended.events = amended.events, self.events
        self.active, amended.active = amended.active, self.active
        self.count, self.active_count, self.next_edge = amended.count, 0, 0

    cdef bint move_to(self, int64_t tick) noexcept nogil:
        """Bring `active` up to date, in the scenario's order. True if it may have changed."""
        cdef Event* event
        cdef int i
        if tick < self.next_edge:
            return False
        self.active_count = 0
        self.next_edge = INT64_MAX
        for i in range(self.count):
            event = &self.events[i]
            if tick < event.start:
                self.next_edge = min(self.next_edge, event.start)
            elif tick < event.end:
                self.next_edge = min(self.next_edge, event.end)
                self.active[self.active_count] = event
                self.active_count += 1
        return True
