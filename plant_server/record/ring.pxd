from libc.stdint cimport int64_t, uint16_t

from fcs.types cimport N_INPUTS, N_STATES, N_TELEMETRY


cdef extern from * nogil:
    enum:
        __ATOMIC_ACQUIRE
        __ATOMIC_RELEASE
    int64_t __atomic_load_n(int64_t* source, int order)
    void __atomic_store_n(int64_t* target, int64_t value, int order)

cpdef enum Flag:
    ANSWERED = 1  # a command for this tick's frame arrived
    LATE = 2  # but after it was due
    CONSUMED = 4  # the controller stepped on this frame, whether or not its answer arrived
    MISSED = 8  # the command due at this tick was not there
    SLIPPED = 16
    SESSION = 32  # the first frame of a session
    REJECTED = 64  # the law's answer to this tick's frame was not finite
    WAITING = 128  # the law had not engaged

cdef enum:
    REGULAR = 5  # ANSWERED | CONSUMED

cdef struct Row:  # fcs/signals.py names the columns of each field
    int64_t tick
    double state[N_STATES]
    double actuators[N_INPUTS]
    double command[N_INPUTS]
    double reference[2]
    double answer[N_INPUTS]
    double telemetry[N_TELEMETRY]
    float round_trip_us
    float lateness_us
    float execution_us
    uint16_t flags
    uint16_t valid
    double measured[N_STATES]

cdef class Ring:
    cdef char* rows
    cdef size_t stride  # a Row, then the law's own signals
    cdef int64_t mask
    cdef int64_t taken, lent
    cdef char apart[64]  # padding, so that each thread writes its own cache line
    cdef int64_t published

    cdef Row* row(self, int64_t tick) noexcept nogil
    cdef double* signals(self, int64_t tick) noexcept nogil
    cdef widen(self, int signal_count)
    cdef bint has_room(self, int64_t tick) noexcept nogil
    cdef void publish(self, int64_t end) noexcept nogil
