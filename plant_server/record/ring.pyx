"""Hands finished rows from the tick thread to one reader, without locks or allocation."""

cimport cython
from cpython.buffer cimport PyBUF_READ
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport int64_t
from libc.string cimport memset


cdef enum:
    BATCH = 2048  # rows taken at once: few enough to stay in cache


cdef tuple span(const Row* row, str kind, const void* field, size_t size):
    return kind, <const char*>field - <const char*>row, size


def row_fields():
    """For each field of a Row: the NumPy type of its numbers, its offset and its size in bytes."""
    cdef Row row
    return {
        "tick": span(&row, "i8", &row.tick, sizeof(row.tick)),
        "state": span(&row, "f8", row.state, sizeof(row.state)),
        "actuators": span(&row, "f8", row.actuators, sizeof(row.actuators)),
        "command": span(&row, "f8", row.command, sizeof(row.command)),
        "reference": span(&row, "f8", row.reference, sizeof(row.reference)),
        "answer": span(&row, "f8", row.answer, sizeof(row.answer)),
        "telemetry": span(&row, "f8", row.telemetry, sizeof(row.telemetry)),
        "round_trip_us": span(&row, "f4", &row.round_trip_us, sizeof(row.round_trip_us)),
        "lateness_us": span(&row, "f4", &row.lateness_us, sizeof(row.lateness_us)),
        "execution_us": span(&row, "f4", &row.execution_us, sizeof(row.execution_us)),
        "flags": span(&row, "u2", &row.flags, sizeof(row.flags)),
        "valid": span(&row, "u2", &row.valid, sizeof(row.valid)),
        "measured": span(&row, "f8", row.measured, sizeof(row.measured)),
    }


@cython.final
cdef class Ring:
    def __cinit__(self, at_least):
        self.mask = (1 << int(at_least).bit_length()) - 1
        self.widen(0)

    cdef widen(self, int signal_count):
        """Reallocate the ring with room for the law's signals. Call this before any row is written."""
        cdef size_t stride = sizeof(Row) + signal_count * sizeof(double)
        cdef char* rows = <char*>PyMem_Malloc((self.mask + 1) * stride)
        if not rows:
            raise MemoryError
        memset(rows, 0xFF, (self.mask + 1) * stride)  # all NaN, and no page fault is left for the tick path
        PyMem_Free(self.rows)
        self.rows, self.stride = rows, stride

    def __dealloc__(self):
        PyMem_Free(self.rows)

    cdef Row* row(self, int64_t tick) noexcept nogil:
        return <Row*>(self.rows + (tick & self.mask) * self.stride)

    cdef double* signals(self, int64_t tick) noexcept nogil:
        return <double*>(self.row(tick) + 1)

    cdef bint has_room(self, int64_t tick) noexcept nogil:
        return tick - __atomic_load_n(&self.taken, __ATOMIC_ACQUIRE) <= self.mask

    cdef void publish(self, int64_t end) noexcept nogil:
        """Make the rows before `end` available to the reader."""
        __atomic_store_n(&self.published, end, __ATOMIC_RELEASE)

    def next_batch(self):
        """Return a view of the next finished rows, which may be empty. It is valid until the next call."""
        cdef int64_t first = self.taken + self.lent
        __atomic_store_n(&self.taken, first, __ATOMIC_RELEASE)
        cdef int64_t ready = __atomic_load_n(&self.published, __ATOMIC_ACQUIRE) - first
        self.lent = min(ready, <int64_t>BATCH, self.mask + 1 - (first & self.mask))
        return PyMemoryView_FromMemory(<char*>self.row(first), self.lent * self.stride, PyBUF_READ)
