"""Stimuli in time, and which of them are in force."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport INT64_MAX, int64_t

from collections import defaultdict, deque


@cython.final
cdef class Schedule:
    def __cinit__(self, stimuli, earlier=()):
        """To amend a schedule that is in use, give its stimuli as `earlier`."""
        self.stimuli = <Stimulus*>PyMem_Malloc(len(stimuli) * sizeof(Stimulus))
        self.active = <Stimulus**>PyMem_Malloc(len(stimuli) * sizeof(Stimulus*))
        self.origins = <int*>PyMem_Malloc(len(stimuli) * sizeof(int))
        if not self.stimuli or not self.active or not self.origins:
            raise MemoryError
        self.described = list(stimuli)
        places = defaultdict(deque)
        for index, stimulus in enumerate(earlier):
            places[stimulus.identity].append(index)
        for stimulus in stimuli:
            twins = places.get(stimulus.identity)
            self.stimuli[self.count] = stimulus._asdict()
            self.origins[self.count] = twins.popleft() if twins else -1
            self.count += 1

    def __dealloc__(self):
        PyMem_Free(self.stimuli)
        PyMem_Free(self.active)
        PyMem_Free(self.origins)

    cdef void exchange(self, Schedule amended) noexcept nogil:
        """Switch to the `amended` stimuli, whose tables the caller must keep alive. `amended` frees the old
        ones."""
        cdef const Stimulus* origin
        cdef int i
        for i in range(amended.count):
            if amended.origins[i] >= 0:
                origin = &self.stimuli[amended.origins[i]]
                amended.stimuli[i].memory, amended.stimuli[i].b = origin.memory, origin.b
        self.stimuli, amended.stimuli = amended.stimuli, self.stimuli
        self.active, amended.active = amended.active, self.active
        self.count, self.active_count, self.next_edge = amended.count, 0, 0

    cdef bint move_to(self, int64_t tick) noexcept nogil:
        """Bring `active` up to date, in the scenario's order. True if it may have changed."""
        cdef Stimulus* stimulus
        cdef int i
        if tick < self.next_edge:
            return False
        self.active_count = 0
        self.next_edge = INT64_MAX
        for i in range(self.count):
            stimulus = &self.stimuli[i]
            if tick < stimulus.start:
                self.next_edge = min(self.next_edge, stimulus.start)
            elif tick < stimulus.end:
                self.next_edge = min(self.next_edge, stimulus.end)
                self.active[self.active_count] = stimulus
                self.active_count += 1
        return True
