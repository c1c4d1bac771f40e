from libc.stdint cimport int64_t

from fcs.link.frames cimport CommandFrame, SensorFrame
from fcs.types cimport MAX_SIGNALS, N_INPUTS
from plant_server.flight.steering cimport Steering
from plant_server.record.ring cimport Ring, Row
from plant_server.world.channel cimport Channel
from plant_server.world.plant cimport Plant
from plant_server.world.schedule cimport Schedule


cdef enum:
    ROOM = 64  # rows of the ring that are claimed at a time

cdef class Flight:
    cdef Plant plant
    cdef Schedule sensor_faults
    cdef Channel downlink, uplink
    cdef readonly Ring ring
    cdef readonly int64_t tick, ticks, missed, last_answered
    cdef readonly int64_t rejected, first_rejected, waiting, long_wait_at
    cdef readonly unsigned int missing, long_missing
    cdef readonly bint stopped, attended
    cdef int64_t delay, long_wait, waited, newest_command, room_until
    cdef int breach
    cdef readonly tuple signals  # the law's own signals that are recorded; None before the first session
    cdef int columns, declared
    cdef int column_of[MAX_SIGNALS]  # the column of each signal that the session declared, or -1
    cdef double command[N_INPUTS]
    cdef readonly double peak_error[2]
    cdef readonly double error[2]
    cdef double squared_travel
    cdef SensorFrame frame
    cdef readonly Steering steering
    cdef readonly int64_t prepared, session_tick  # the tick of `frame`, and the session's first tick
    # For a branch:
    cdef readonly int64_t fork, missed_before_fork
    cdef bytes irregular
    cdef const int64_t* next_irregular
    cdef int parent_flags  # the flags that this tick had in the parent

    cdef bint flying(self) noexcept nogil
    cdef bint ready(self) noexcept nogil
    cdef bint attend(self) noexcept nogil
    cdef bint restarts(self) noexcept nogil
    cdef void take_offer(self) noexcept nogil
    cdef void prepare(self) noexcept nogil
    cdef Row* accept(self, const CommandFrame* answer) noexcept nogil
    cdef void mark_consumed(self, const CommandFrame* answer) noexcept nogil
    cdef void count_problems(self, const CommandFrame* answer, Row* row) noexcept nogil
    cdef void set_commands(self, const double* command) noexcept nogil
    cdef void apply_due_command(self, Row* row) noexcept nogil
    cdef void advance(self) noexcept nogil
    cdef void publish(self) noexcept nogil
