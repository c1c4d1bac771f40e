"""The msgpack codec of the two tick frames, laid out in docs/protocol.md."""

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport NAN, isfinite
from libc.stdint cimport int8_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fcs.types cimport ALL_VALID, MAX_SIGNALS, N_INPUTS, N_REFERENCES, N_STATES, N_TELEMETRY


cdef extern from "<endian.h>" nogil:
    uint64_t htobe64(uint64_t)
    uint64_t be64toh(uint64_t)

cdef enum:
    SENSOR = 1
    COMMAND = 2
    FIXARRAY = 0x90
    FLOAT32 = 0xCA
    FLOAT64 = 0xCB
    UINT8 = 0xCC
    INT8 = 0xD0
    INT64 = 0xD3
    ARRAY16 = 0xDC
    ARRAY32 = 0xDD

cdef double LARGEST_INTEGER = 2.0 ** 53

cdef struct Reader:
    const unsigned char* at
    const unsigned char* end
    bint ok  # false after the first decoding error


cdef inline unsigned char* put(unsigned char* out, unsigned char tag, const void* value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, value, 8)
    bits = htobe64(bits)
    out[0] = tag
    memcpy(out + 1, &bits, 8)
    return out + 9


cdef inline unsigned char* put_length(unsigned char* out, int count) noexcept nogil:
    if count < 16:
        out[0] = FIXARRAY + count
        return out + 1
    out[0], out[1], out[2] = ARRAY16, 0, count
    return out + 3


cdef inline unsigned char* put_numbers(unsigned char* out, const double* values, int count) noexcept nogil:
    cdef int i
    for i in range(count):
        out = put(out, FLOAT64, values + i)
    return out


cdef inline unsigned char* put_array(unsigned char* out, const double* values, int count) noexcept nogil:
    return put_numbers(put_length(out, count), values, count)


cdef int encode_sensor(const SensorFrame* frame, unsigned char* out) noexcept nogil:
    cdef int64_t valid = frame.sample.valid
    out[0] = FIXARRAY + 7
    out[1] = SENSOR
    cdef unsigned char* at = put(out + 2, INT64, &frame.session)
    at = put(at, INT64, &frame.tick)
    at = put(at, INT64, &frame.sample_tick)
    at = put(at, INT64, &valid)
    at = put_array(at, frame.sample.state, N_STATES)
    return put_array(at, frame.sample.reference, N_REFERENCES) - out


cdef int encode_command(const CommandFrame* frame, unsigned char* out) noexcept nogil:
    cdef bint troubled = frame.rejected or frame.missing or frame.skips
    cdef int64_t rejected = frame.rejected, missing = frame.missing
    cdef int i
    out[0] = FIXARRAY + (10 if troubled else 7)
    out[1] = COMMAND
    cdef unsigned char* at = put(out + 2, INT64, &frame.session)
    at = put(at, INT64, &frame.tick)
    at = put(at, INT64, &frame.previous)
    at = put_array(at, frame.command, N_INPUTS)
    at = put(at, FLOAT64, &frame.execution_ns)
    at = put_numbers(put_length(at, N_TELEMETRY + frame.signal_count), frame.telemetry, N_TELEMETRY)
    at = put_numbers(at, frame.signals, frame.signal_count)
    if troubled:
        at = put(at, INT64, &rejected)
        at = put(at, INT64, &missing)
        at = put_length(at, 2 * frame.skips)
        for i in range(2 * frame.skips):
            at = put(at, INT64, &frame.skipped[i // 2][i % 2])
    return at - out


cdef inline uint64_t take(Reader* reader, int size) noexcept nogil:
    """The next `size` bytes as a big-endian number."""
    cdef uint64_t bits = 0
    cdef int i
    if reader.end - reader.at < size:
        reader.ok = False
        return 0
    if size == 8:
        memcpy(&bits, reader.at, 8)
        bits = be64toh(bits)
    else:
        for i in range(size):
            bits = bits << 8 | reader.at[i]
    reader.at += size
    return bits


cdef inline double take_number(Reader* reader) noexcept nogil:
    cdef uint64_t bits
    cdef uint32_t short_bits
    cdef double value
    cdef float short_value
    cdef int size
    cdef int tag = take(reader, 1)
    if tag == FLOAT64:
        bits = take(reader, 8)
        memcpy(&value, &bits, 8)
        return value
    if tag < 0x80 or tag >= 0xE0:
        return <int8_t>tag
    if UINT8 <= tag < INT8:
        return take(reader, 1 << (tag - UINT8))
    if INT8 <= tag <= INT64:
        size = 1 << (tag - INT8)
        return <int64_t>(take(reader, size) << (64 - 8 * size)) >> (64 - 8 * size)
    if tag == FLOAT32:
        short_bits = take(reader, 4)
        memcpy(&short_value, &short_bits, 4)
        return short_value
    reader.ok = False
    return 0


cdef int64_t take_integer(Reader* reader, double low, double high) noexcept nogil:
    cdef double value = take_number(reader)
    if low <= value <= high and value == <int64_t>value:
        return <int64_t>value
    reader.ok = False
    return 0


cdef inline int64_t take_length(Reader* reader) noexcept nogil:
    cdef int tag = take(reader, 1)
    if tag & 0xF0 == FIXARRAY:
        return tag - FIXARRAY
    if tag == ARRAY16 or tag == ARRAY32:
        return take(reader, 2 if tag == ARRAY16 else 4)
    return -1


cdef void take_array(Reader* reader, double* values, int count) noexcept nogil:
    cdef int i
    if take_length(reader) != count:
        reader.ok = False
    for i in range(count):
        values[i] = take_number(reader)


cdef bint decode_sensor(const unsigned char* data, Py_ssize_t size, SensorFrame* frame) noexcept nogil:
    cdef Reader reader = Reader(data, data + size, True)
    cdef int i
    if take_length(&reader) != 7 or take_number(&reader) != SENSOR:
        return False
    frame.session = take_integer(&reader, 0, LARGEST_INTEGER)
    frame.tick = take_integer(&reader, 0, LARGEST_INTEGER)
    frame.sample_tick = take_integer(&reader, -1, frame.tick)
    frame.sample.valid = take_integer(&reader, 0, ALL_VALID)
    take_array(&reader, frame.sample.state, N_STATES)
    take_array(&reader, frame.sample.reference, N_REFERENCES)
    for i in range(N_REFERENCES):
        if not isfinite(frame.sample.reference[i]):
            return False
    return reader.ok and reader.at == reader.end


cdef bint decode_command(
    const unsigned char* data, Py_ssize_t size, int signal_count, CommandFrame* frame
) noexcept nogil:
    """Decode into `frame`, and return False if malformed. The session declared `signal_count` signals."""
    cdef Reader reader = Reader(data, data + size, True)
    cdef int64_t length = take_length(&reader)
    cdef int i
    if not 5 <= length <= 10 or take_number(&reader) != COMMAND:
        return False
    frame.session = take_integer(&reader, 0, LARGEST_INTEGER)
    frame.tick = take_integer(&reader, 0, LARGEST_INTEGER)
    frame.previous = take_integer(&reader, -1, frame.tick - 1)
    take_array(&reader, frame.command, N_INPUTS)
    frame.execution_ns = take_number(&reader) if length > 5 else NAN
    cdef int64_t numbers = take_length(&reader) if length > 6 else 0
    cdef bint estimated = numbers == N_TELEMETRY + signal_count
    if length > 6 and not (estimated or numbers == signal_count):
        return False
    for i in range(N_TELEMETRY):
        frame.telemetry[i] = take_number(&reader) if estimated else NAN
    frame.signal_count = signal_count if length > 6 else 0
    for i in range(frame.signal_count):
        frame.signals[i] = take_number(&reader)
    frame.rejected = length > 7 and take_integer(&reader, 0, 1) == 1
    frame.missing = take_integer(&reader, 0, ALL_VALID) if length > 8 else 0
    cdef int64_t ends = take_length(&reader) if length > 9 else 0
    if ends < 0 or ends > 2 * MAX_SKIPS or ends % 2:
        return False
    frame.skips = ends // 2
    for i in range(ends):
        frame.skipped[i // 2][i % 2] = take_integer(&reader, 0, frame.tick - 1)
    return reader.ok and reader.at == reader.end


cdef bint is_map(const unsigned char* data, Py_ssize_t size) noexcept nogil:
    return size > 0 and (data[0] & 0xF0 == 0x80 or data[0] == 0xDE or data[0] == 0xDF)


cdef dict command_fields(const CommandFrame* frame):
    """Return the frame as a dict, with `signals` and `skipped` cut to their used length."""
    cdef dict fields = frame[0]
    del fields["signals"][fields.pop("signal_count"):]
    del fields["skipped"][fields.pop("skips"):]
    return fields


def unpack(data, int signal_count=0):
    """The fields of a sensor or command frame, or None if `data` is neither."""
    cdef SensorFrame sensor
    cdef CommandFrame command
    cdef Py_buffer view
    PyObject_GetBuffer(data, &view, PyBUF_SIMPLE)
    try:
        if decode_sensor(<unsigned char*>view.buf, view.len, &sensor):
            return sensor
        if decode_command(<unsigned char*>view.buf, view.len, min(signal_count, <int>MAX_SIGNALS), &command):
            return command_fields(&command)
        return None
    finally:
        PyBuffer_Release(&view)
