# Sizes and indices of the signals named in signals.py.

cdef enum:
    N_STATES = 11
    N_INPUTS = 2
    N_REFERENCES = 6
    N_TELEMETRY = 13
    MAX_SIGNALS = 64  # the limit on a law's own signals
    ALL_VALID = 0x7FF

cdef enum:
    VELOCITY = 0
    GAMMA = 1
    ALTITUDE = 2
    ALPHA = 3
    PITCH_RATE = 4
    ETA1 = 5

cdef enum:
    PHI = 0
    ELEVATOR = 1

cdef enum:
    VELOCITY_REF = 0
    VELOCITY_REF_RATE = 1
    VELOCITY_REF_ACCEL = 2
    ALTITUDE_REF = 3
    ALTITUDE_REF_RATE = 4
    ALTITUDE_REF_ACCEL = 5

cdef struct Sample:
    unsigned int valid  # bit i: state[i] is a measurement
    double state[N_STATES]
    double reference[N_REFERENCES]
