"""Hands finished rows from the tick thread to one reader, without locks or allocation."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from fcs.types cimport N_STATES


cdef extern from * nogil:
    enum:
        __ATOMIC_ACQUIRE
        __ATOMIC_RELEASE
    int64_t __atomic_load_n(int64_t* source, int order)
    void __atomic_store_n(int64_t* target, int64_t value, int order)

cdef enum:
    BATCH = 2048  # rows taken at once: few enough to stay in cache


cdef inline bint is_kept(const Row* row, int64_t every) noexcept nogil:
    """A thinned record keeps every irregular tick too, so it hides nothing and still replays."""
    return every == 1 or row.flags != Flag.ANSWERED | Flag.CONSUMED or row.tick % every == 0


@cython.final
cdef class Ring:
    def __cinit__(self, at_least):
        self.mask = (1 << int(at_least).bit_length()) - 1
        self.rows = <Row*>PyMem_Malloc((self.mask + 1) * sizeof(Row))
        if not self.rows:
            raise MemoryError
        memset(self.rows, 0xFF, (self.mask + 1) * sizeof(Row))  # no page fault is left for the tick path

    def __dealloc__(self):
        PyMem_Free(self.rows)

    cdef Row* row(self, int64_t tick) noexcept nogil:
        return &self.rows[tick & self.mask]

    cdef bint has_room(self, int64_t tick) noexcept nogil:
        return tick - __atomic_load_n(&self.taken, __ATOMIC_ACQUIRE) <= self.mask

    cdef void publish(self, int64_t end) noexcept nogil:
        """The rows before `end` are final."""
        __atomic_store_n(&self.published, end, __ATOMIC_RELEASE)

    cdef bytes copy(self, int64_t end, int64_t every, size_t offset, size_t size):
        cdef int64_t tick, kept = 0
        for tick in range(self.taken, end):
            kept += is_kept(self.row(tick), every)
        copied = PyBytes_FromStringAndSize(NULL, kept * size)
        cdef char* at = PyBytes_AS_STRING(copied)
        for tick in range(self.taken, end):
            if is_kept(self.row(tick), every):
                memcpy(at, <char*>self.row(tick) + offset, size)
                at += size
        return copied

    def take(self, size_t row_bytes, *thinnings):
        """The next batch: the true states of all its ticks, then its rows at each of `thinnings`."""
        cdef int64_t end = min(__atomic_load_n(&self.published, __ATOMIC_ACQUIRE), self.taken + BATCH)
        if row_bytes > sizeof(Row) or min(thinnings, default=1) < 1:
            raise ValueError(f"cannot take {row_bytes} bytes of every {thinnings} rows")
        batch = [self.copy(end, 1, sizeof(int64_t), N_STATES * sizeof(double))]
        batch += [self.copy(end, every, 0, row_bytes) for every in thinnings]
        __atomic_store_n(&self.taken, end, __ATOMIC_RELEASE)
        return batch
