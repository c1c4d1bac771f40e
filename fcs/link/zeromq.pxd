from fcs.link.wire cimport Received, Wire


cdef struct Identity:
    int size
    unsigned char id[256]

cdef void* symbol(name) except NULL

cdef class ZmqWire(Wire):
    cdef object socket
    cdef void* handle
    cdef bint routed
    cdef Identity sender, peer

    cdef bint send(self, const Identity* to, const unsigned char* data, int size) noexcept nogil
    cdef bint has_more(self) noexcept nogil
