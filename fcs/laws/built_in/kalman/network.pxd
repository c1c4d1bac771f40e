from fcs.laws.built_in.kalman.actuators cimport Actuators, Motion
from fcs.laws.built_in.kalman.filter cimport Filter


cdef enum:  # the unknowns of the pitch filter
    PATH  # gamma
    HEIGHT
    ATTACK  # alpha, less its value at engagement
    PITCHING  # Q
    GUST  # as a pitch acceleration
    PATH_BIAS  # the bias of the gamma equation
    PITCH_BIAS
    GAMMA_OFFSET  # the bias of the gamma sensor
    ALPHA_OFFSET
    GYRO_OFFSET
    GYRO_BY_MODE  # three entries, one for each mode
    GYRO_LAG = 13
    DELAY
    PATH_BY_SPEED
    PATH_BY_HEIGHT
    PITCH_BY_PHI  # the slopes from here on can be frozen
    PATH_BY_ALPHA
    PATH_BY_ELEVATOR
    PITCH_BY_ALPHA
    PITCH_BY_ELEVATOR
    N_PITCH

cdef enum:  # the unknowns of the speed filter
    SPEED
    SPEED_BIAS
    SPEED_BY_SPEED
    SPEED_BY_HEIGHT
    SPEED_BY_ALPHA  # the slopes from here on can be frozen
    SPEED_BY_PHI
    SPEED_BY_ELEVATOR
    N_SPEED

cdef struct Inputs:  # the network's inputs, each relative to its value at engagement
    double alpha
    double elevator
    double phi
    double elevator_rate

cdef double GUST_POLE, GUST_LIFT, ALPHA_SCALE

cdef class Network:
    cdef readonly Filter pitch, speed
    cdef Actuators actuators
    cdef double dt, first_speed, first_height
    cdef double per_design_speed, design_height, density  # the design point, at which psi is 1
    cdef Inputs sums  # over the ticks since `close_span`
    cdef int ticks
    # Values for the current tick:
    cdef Motion elevator, phi  # after the delay
    cdef double psi, alpha, faster, higher
    cdef double path_rate, pitch_accel, speed_rate

    cdef void engage(self, double speed, double height) noexcept nogil
    cdef void evaluate(self) noexcept nogil
    cdef void advance(self) noexcept nogil
    cdef Inputs close_span(self) noexcept nogil
