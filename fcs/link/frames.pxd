from libc.stdint cimport int64_t

from fcs.types cimport MAX_SIGNALS, N_INPUTS, N_TELEMETRY, Sample


cdef enum:
    MAX_FRAME = 2048  # the most bytes that the encoders can write
    MAX_SKIPS = 32

cdef struct SensorFrame:
    int64_t session
    int64_t tick
    int64_t sample_tick  # when the sample was taken; -1 in an empty frame
    Sample sample

cdef struct CommandFrame:
    int64_t session
    int64_t tick
    int64_t previous  # the frame consumed before this one; -1 for the first of a session
    double command[N_INPUTS]
    double execution_ns
    double telemetry[N_TELEMETRY]
    int signal_count
    double signals[MAX_SIGNALS]
    bint rejected  # the law's command was not finite, so an earlier one is sent instead
    unsigned int missing  # bit i is set if the law has not engaged because it lacks state i
    int skips
    int64_t skipped[MAX_SKIPS][2]  # the first and last tick of each recent run of frames not consumed

cdef int encode_sensor(const SensorFrame* frame, unsigned char* out) noexcept nogil
cdef int encode_command(const CommandFrame* frame, unsigned char* out) noexcept nogil
cdef bint decode_sensor(const unsigned char* data, Py_ssize_t size, SensorFrame* frame) noexcept nogil
cdef bint decode_command(
    const unsigned char* data, Py_ssize_t size, int signal_count, CommandFrame* frame
) noexcept nogil
cdef bint is_map(const unsigned char* data, Py_ssize_t size) noexcept nogil
cdef dict command_fields(const CommandFrame* frame)
