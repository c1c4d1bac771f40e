from fcs.laws.law cimport Law
from fcs.laws.own.holding cimport Held


ctypedef void (*Guarded)(void* law) noexcept nogil

cdef class NativeLaw(Law):
    cdef object library
    cdef Held held
    cdef bint crashed
    cdef const char* failure_text  # set by a guarded function, to fail the flight

    cdef bint call(self, Guarded function) noexcept nogil
    cdef describe_failure(self)
