"""Frames as datagrams, beside the ZeroMQ socket that carries the session. See docs/protocol.md."""

cimport cython
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcmp, memcpy, memset

from fcs.link.frames cimport MAX_FRAME
from fcs.link.wire cimport FRAME, IGNORED, MAX_MESSAGE, NOTHING, Received
from fcs.link.zeromq cimport ZmqWire, symbol
from fcs.realtime.clock cimport POLLIN, pollfd

import socket as sockets

from fcs.errors import InputError


cdef extern from "<sys/socket.h>" nogil:
    ctypedef unsigned int socklen_t
    struct sockaddr_storage:
        pass
    struct iovec:
        void* iov_base
        size_t iov_len
    struct msghdr:
        void* msg_name
        socklen_t msg_namelen
        iovec* msg_iov
        size_t msg_iovlen
        void* msg_control
        size_t msg_controllen
        int msg_flags
    enum: MSG_DONTWAIT, MSG_NOSIGNAL, MSG_TRUNC
    ssize_t recvmsg(int fd, msghdr* message, int flags)
    ssize_t sendmsg(int fd, const msghdr* message, int flags)
    ssize_t recvfrom(int fd, void* data, size_t size, int flags, void* source, socklen_t* source_size)
    ssize_t sendto(int fd, const void* data, size_t size, int flags, const void* to, socklen_t to_size)

cdef enum:
    KEY = 32
    NONCE = 12
    COUNTER = 8
    TAG = 16
    SESSION_EVERY = 1024  # receives between polls of libzmq, since a poll costs as much as a datagram

cdef struct Address:
    socklen_t size  # 0 if there is no address, or if the socket is connected
    sockaddr_storage place
    size_t dialled_size  # size of the control message, if any, that names the local destination address
    uint64_t dialled[8]

ctypedef unsigned char Byte
ctypedef unsigned long long Size
ctypedef int (*Query)() noexcept nogil
ctypedef int (*Seal)(
    Byte* sealed, Size* sealed_size, const Byte* plain, Size size, const Byte* extra, Size extra_size,
    const Byte* unused, const Byte* nonce, const Byte* key
) noexcept nogil
ctypedef int (*Open)(
    Byte* plain, Size* plain_size, Byte* unused, const Byte* sealed, Size size, const Byte* extra,
    Size extra_size, const Byte* nonce, const Byte* key
) noexcept nogil

KEY_BYTES = KEY


def has_aes_gcm():
    """Return whether this processor has AES-GCM instructions. Raises InputError if pyzmq has no libsodium."""
    if (<Query>symbol("sodium_init"))() < 0:
        raise InputError("libsodium could not start")
    return bool((<Query>symbol("crypto_aead_aes256gcm_is_available"))())


cdef inline void write_nonce(Byte* nonce, uint64_t counter) noexcept nogil:
    cdef int i
    memset(nonce, 0, NONCE)
    for i in range(COUNTER):
        nonce[i] = <Byte>(counter >> 8 * i)


cdef inline msghdr envelope(iovec* content, Address* address) noexcept nogil:
    return msghdr(&address.place, address.size, content, 1, &address.dialled[0], address.dialled_size, 0)


cdef inline ssize_t take(int fd, iovec content, Address* source, bint with_dialled) noexcept nogil:
    """Receive a datagram and return its full size. recvmsg is slower, so it is used only `with_dialled`."""
    cdef int flags = MSG_DONTWAIT | MSG_TRUNC
    source.size, source.dialled_size = sizeof(source.place), with_dialled * sizeof(source.dialled)
    if not with_dialled:
        return recvfrom(fd, content.iov_base, content.iov_len, flags, <void*>&source.place, &source.size)
    cdef msghdr message = envelope(&content, source)
    cdef ssize_t size = recvmsg(fd, &message, flags)
    source.size, source.dialled_size = message.msg_namelen, message.msg_controllen
    return size


cdef inline void give(int fd, iovec content, Address* to) noexcept nogil:
    cdef int flags = MSG_DONTWAIT | MSG_NOSIGNAL
    cdef msghdr message = envelope(&content, to)
    if to.dialled_size:
        sendmsg(fd, &message, flags)
    else:
        sendto(fd, content.iov_base, content.iov_len, flags, <void*>&to.place if to.size else NULL, to.size)


@cython.final
cdef class DatagramWire(ZmqWire):
    """Until `open` is called, and after `close`, it is a plain ZmqWire."""

    cdef object datagrams
    cdef readonly int64_t knocks, frames  # received since `open`
    cdef bint sealed
    cdef Seal aead_seal
    cdef Open aead_open
    cdef Address peer_address
    cdef int until_session, last_size
    cdef uint64_t sent, opened  # the nonce counters of the last datagram sent and the last one decrypted
    cdef Byte send_key[KEY]
    cdef Byte open_key[KEY]
    cdef Byte last_frame[MAX_FRAME]

    def open(self, datagrams, bytes send_key, bytes open_key, bint aes_gcm):
        """Send and receive frames through the socket `datagrams` from now on. The controller's is connected.
        """
        self.sealed = datagrams.family != sockets.AF_UNIX  # a Unix socket is private by its file mode
        if len(send_key) != KEY or len(open_key) != KEY:
            raise ValueError("a key has the wrong size")
        if self.sealed:
            cipher = "aes256gcm" if has_aes_gcm() and aes_gcm else "chacha20poly1305_ietf"
            self.aead_seal = <Seal>symbol(f"crypto_aead_{cipher}_encrypt")
            self.aead_open = <Open>symbol(f"crypto_aead_{cipher}_decrypt")
        memcpy(self.send_key, <const char*>send_key, KEY)
        memcpy(self.open_key, <const char*>open_key, KEY)
        self.datagrams = datagrams
        self.sent = self.opened = self.knocks = self.frames = self.last_size = self.peer_address.size = 0
        self.can_lose, self.often_loses = True, self.sealed
        self.watch.count, self.watch.fds[1] = 2, pollfd(datagrams.fileno(), POLLIN, 0)

    def close(self):
        self.can_lose = self.often_loses = False
        self.watch.count, self.datagrams = 1, None

    def knock(self):
        """Send a datagram with no frame in it, so that the plant learns the controller's address."""
        if self.can_lose:
            self.send_datagram(self.send_key, 0 if self.sealed else <int>KEY)

    cdef Received receive(self) noexcept nogil:
        cdef Received received = NOTHING
        if not self.can_lose:
            return ZmqWire.receive(self)
        self.until_session -= 1
        if self.until_session < 0 or self.watch.fds[0].revents:
            received = ZmqWire.receive(self)
            self.watch.fds[0].revents = 0
            self.until_session = SESSION_EVERY if received == NOTHING else 1  # alternate, so neither starves
        if received == FRAME:  # frames must arrive as datagrams
            self.drops.malformed += 1
            return IGNORED
        if received == NOTHING:
            received = self.receive_datagram()
        # libzmq signals a new arrival only after a receive has found its queue empty.
        return IGNORED if received == NOTHING and self.until_session <= 0 else received

    cdef Received receive_datagram(self) noexcept nogil:
        cdef Byte sealed[COUNTER + MAX_MESSAGE + TAG]
        cdef size_t room = sizeof(sealed) if self.sealed else <size_t>MAX_MESSAGE
        cdef Byte* into = &sealed[0] if self.sealed else &self.data[0]
        cdef Address source
        cdef bint with_dialled = self.routed and self.sealed
        cdef ssize_t size = take(self.watch.fds[1].fd, iovec(into, room), &source, with_dialled)
        if size < 0:
            return NOTHING
        if size > <ssize_t>room:
            self.drops.oversized += 1
            return IGNORED
        if not (self.unseal(sealed, size) if self.sealed else self.recognise(&source, size)):
            return IGNORED
        if self.routed:
            self.peer_address = source
        if self.size:
            self.frames += 1
            self.from_peer = True
            return FRAME
        self.knocks += 1
        self.repeat_frame()
        return IGNORED

    cdef bint unseal(self, const Byte* sealed, int size) noexcept nogil:
        cdef Byte nonce[NONCE]
        cdef uint64_t counter = 0
        cdef int i
        for i in range(COUNTER if size >= COUNTER + TAG else 0):
            counter |= <uint64_t>sealed[i] << 8 * i
        write_nonce(nonce, counter)
        if not counter or self.aead_open(
            self.data, NULL, NULL, sealed + COUNTER, size - COUNTER, NULL, 0, nonce, self.open_key
        ):
            self.drops.unopened += 1
            return False
        if counter <= self.opened:
            self.drops.replayed += 1
            return False
        self.opened, self.size = counter, size - COUNTER - TAG
        return True

    cdef bint recognise(self, const Address* source, int size) noexcept nogil:
        """Return whether a Unix datagram is from the peer, which is whoever knocked with this session's key.
        """
        cdef const Address* peer = &self.peer_address
        cdef bint knock = size == KEY and memcmp(self.data, self.open_key, KEY) == 0
        cdef bint known = source.size == peer.size > 0 and not memcmp(&source.place, &peer.place, peer.size)
        self.size = 0 if knock else size
        if knock or (size and (known or not self.routed)):
            return True
        self.drops.unopened += 1
        return False

    cdef void send_frame(self, const unsigned char* data, int size) noexcept nogil:
        if not self.can_lose:
            ZmqWire.send_frame(self, data, size)
            return
        self.send_datagram(data, size)
        memcpy(self.last_frame, data, size)
        self.last_size = size

    cdef void repeat_frame(self) noexcept nogil:
        if self.can_lose and self.last_size:
            self.send_datagram(self.last_frame, self.last_size)

    cdef void send_datagram(self, const Byte* data, int size) noexcept nogil:
        cdef Byte sealed[COUNTER + MAX_FRAME + TAG]
        cdef Byte nonce[NONCE]
        cdef iovec content = iovec(<void*>data, size)
        if self.routed and not self.peer_address.size:
            return
        if self.sealed:
            self.sent += 1
            write_nonce(nonce, self.sent)
            memcpy(sealed, nonce, COUNTER)
            self.aead_seal(sealed + COUNTER, NULL, data, size, NULL, 0, NULL, nonce, self.send_key)
            content = iovec(&sealed[0], COUNTER + size + TAG)
        give(self.watch.fds[1].fd, content, &self.peer_address)

    cdef bint tell_peer(self, const unsigned char* data, int size) noexcept nogil:
        self.until_session = 0  # a send can swallow libzmq's signal of an arrival
        return ZmqWire.tell_peer(self, data, size)
