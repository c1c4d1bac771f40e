"""Plant and controller in one compiled loop, with no sockets and no clock."""

from libc.stdint cimport int64_t, uint16_t
from libc.string cimport memcpy

from fcs.link.frames cimport CommandFrame
from fcs.loop.pilot cimport Pilot
from plant_server.flight.flight cimport Flight
from plant_server.record.ring cimport Flag, Row


def fly(Flight flight not None, Pilot pilot not None, int64_t end):
    """Fly until tick `end`, a hold or a restart. Returns False if the flight ends or the law fails."""
    cdef CommandFrame answer
    with nogil:
        while flight.flying() and flight.tick < end and flight.ready() and not flight.restarts():
            if flight.parent_flags & Flag.CONSUMED:
                pilot.answer(&flight.frame, &answer)
                if pilot.law.failed:
                    break
                flight.accept(&answer)
            flight.advance()
    return flight.flying() and not pilot.law.failed


def refly(Flight flight not None, Pilot pilot, bytes recorded, int64_t end):
    """Fly to tick `end`, with each frame consumed, answered or late as in the `recorded` rows.

    A tick without a row was regular. Without a `pilot`, the recorded answers are used.
    """
    cdef const char* at = recorded
    cdef const char* stop = at + len(recorded)
    cdef const Row* row
    cdef CommandFrame answer
    cdef uint16_t flags
    cdef uint16_t recomputed = Flag.MISSED | (0 if pilot is None else Flag.REJECTED | Flag.WAITING)
    cdef bint piloted = pilot is not None
    answer.rejected = answer.missing = answer.skips = answer.signal_count = 0
    with nogil:
        while flight.flying() and flight.tick < end and flight.ready():
            row = <const Row*>at
            flags = Flag.ANSWERED | Flag.CONSUMED
            if at < stop and row.tick == flight.tick:
                flags = row.flags
                at += flight.ring.stride
                memcpy(answer.command, row.answer, sizeof(answer.command))
                memcpy(answer.telemetry, row.telemetry, sizeof(answer.telemetry))
            elif not piloted:
                break
            if piloted and flags & Flag.CONSUMED:
                pilot.answer(&flight.frame, &answer)
                if pilot.law.failed:
                    break
            if flags & Flag.ANSWERED:
                answer.tick = flight.tick
                answer.previous = -1
                flight.accept(&answer)
            flight.ring.row(flight.tick).flags |= flags & ~recomputed
            flight.advance()
