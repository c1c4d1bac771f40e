"""Events in time, and which of them are in force."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport INT64_MAX, int64_t


@cython.final
cdef class Schedule:
    def __cinit__(self, events):
        self.events = <Event*>PyMem_Malloc(len(events) * sizeof(Event))
        self.active = <Event**>PyMem_Malloc(len(events) * sizeof(Event*))
        if not self.events or not self.active:
            raise MemoryError
        self.described = list(events)
        for event in events:
            self.events[self.count] = event._asdict()
            self.count += 1

    def __dealloc__(self):
        PyMem_Free(self.events)
        PyMem_Free(self.active)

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
