"""One end of the link, as the tick loops see it. No call blocks: a message to a full queue is dropped."""

from fcs.link.handshake import encode

MAX_MESSAGE_BYTES = MAX_MESSAGE


cdef class Wire:
    """The peer is the other side of the open session. This base class carries nothing."""

    cdef Received receive(self) noexcept nogil:
        """Receive one message. After this returns NOTHING, `watch` signals arrivals until the next call."""
        return NOTHING

    cdef void send_frame(self, const unsigned char* data, int size) noexcept nogil:
        pass

    cdef void repeat_frame(self) noexcept nogil:
        """Send the last frame again, if it may have been lost."""

    cdef bint tell_peer(self, const unsigned char* data, int size) noexcept nogil:
        """Send a handshake message. False if the peer has disconnected."""
        return False

    cdef void tell_sender(self, const unsigned char* data, int size) noexcept nogil:
        """Answer the last message, whoever sent it."""

    def post(self, message):
        cdef bytes data = encode(message)
        self.tell_peer(data, len(data))

    def reply(self, message):
        cdef bytes data = encode(message)
        self.tell_sender(data, len(data))

    def last_message(self):
        return self.data[:self.size]

    def count_malformed(self):
        self.drops.malformed += 1
