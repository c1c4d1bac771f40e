"""One tick of `dnn-kalman`: train the network on the readings, predict across the delay, and invert."""

cimport cython
from libc.math cimport sqrt
from libc.stdint cimport int64_t

from fcs.laws.built_in.kalman.actuators cimport Actuators
from fcs.laws.built_in.kalman.filter cimport Filter
from fcs.laws.built_in.kalman.inverse cimport Inverse
from fcs.laws.built_in.kalman.network cimport (DELAY, GAMMA_OFFSET, GYRO_LAG, PATH_BY_ALPHA, PATH_BY_ELEVATOR,
                                               PITCH_BY_ALPHA, PITCH_BY_ELEVATOR, PITCH_BY_PHI,
                                               SPEED_BY_ALPHA, SPEED_BY_ELEVATOR, SPEED_BY_PHI, Network)
from fcs.laws.built_in.kalman.predictor cimport Forecast, predict
from fcs.laws.built_in.kalman.training cimport Trainer
from fcs.laws.law cimport Law
from fcs.numerics cimport clip
from fcs.types cimport ELEVATOR, N_INPUTS, N_STATES, PHI, Sample

from fcs.laws.built_in.dnn_kalman import SIGNALS


cdef inline double* publish(double* signals, Filter owner, int unknown, double scale) noexcept nogil:
    signals[0], signals[1] = scale * owner.x[unknown], scale * sqrt(owner.P[unknown][unknown])
    return signals + 2


@cython.final
cdef class DnnKalman(Law):
    cdef readonly Network net
    cdef readonly Trainer trainer
    cdef Inverse inverse
    cdef Sample blank

    def __init__(self, session, settings, gains, initial_error):
        Law.__init__(self, session)
        self.declare(len(SIGNALS))
        self.net = Network(self.dt, Actuators(self.dt, settings), settings)
        self.trainer = Trainer(self.net, settings, initial_error, self.engaged[ELEVATOR])
        self.inverse = Inverse(self.net, gains)

    def adopt(self, DnnKalman retuned not None):
        self.inverse.gains = retuned.inverse.gains

    cdef void step(self, int64_t tick, const Sample* sample, double* command) noexcept nogil:
        cdef Forecast ahead
        cdef double elevator
        self.trainer.take_in(sample)
        if not self.trainer.started:
            return
        self.trainer.estimate(self.telemetry)
        if not self.net.ticks:
            self.publish_weights()
        if not self.trainer.corrected:  # one reading is too little to act on
            return
        predict(self.net, sample.reference, &ahead)
        elevator = self.engaged[ELEVATOR] + self.inverse.elevator(&ahead, self.trainer.changes.probing)
        command[ELEVATOR] = elevator = clip(elevator, self.minimum[ELEVATOR], self.maximum[ELEVATOR])
        command[PHI] = self.engaged[PHI] + self.inverse.phi(&ahead, elevator - self.engaged[ELEVATOR])

    cdef void advance(self, const double* command) noexcept nogil:
        cdef double moved[N_INPUTS]
        moved[PHI] = command[PHI] - self.engaged[PHI]
        moved[ELEVATOR] = command[ELEVATOR] - self.engaged[ELEVATOR]
        if self.trainer.started:
            self.trainer.advance()
            self.net.actuators.advance(moved)

    cdef void coast(self, const double* command) noexcept nogil:
        self.trainer.take_in(&self.blank)
        self.advance(command)

    cdef void publish_weights(self) noexcept nogil:
        """Publish the weights in the order of LEARNT in dnn_kalman.py, with slopes at the current speed."""
        cdef double* out = self.signals
        cdef double psi = self.net.psi
        cdef int unknown
        out = publish(out, self.net.pitch, PITCH_BY_ALPHA, psi)
        out = publish(out, self.net.pitch, PITCH_BY_ELEVATOR, psi)
        out = publish(out, self.net.pitch, PITCH_BY_PHI, psi)
        out = publish(out, self.net.pitch, PATH_BY_ALPHA, psi)
        out = publish(out, self.net.pitch, PATH_BY_ELEVATOR, psi)
        out = publish(out, self.net.speed, SPEED_BY_ALPHA, psi)
        out = publish(out, self.net.speed, SPEED_BY_ELEVATOR, psi)
        out = publish(out, self.net.speed, SPEED_BY_PHI, psi)
        publish(out, self.net.pitch, DELAY, 1.0)
        out[0] += 0.5 * self.dt  # the network holds its input over each tick, which adds half a tick of delay
        out += 2
        for unknown in range(GAMMA_OFFSET, GYRO_LAG + 1):
            out = publish(out, self.net.pitch, unknown, 1.0)
        self.telemetry[N_STATES + PHI] = self.net.speed.x[SPEED_BY_PHI]
        self.telemetry[N_STATES + ELEVATOR] = self.net.pitch.x[PITCH_BY_ELEVATOR]
