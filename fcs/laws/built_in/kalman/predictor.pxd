from fcs.laws.built_in.kalman.network cimport Network
from fcs.types cimport N_REFERENCES


cdef struct Forecast:  # the state predicted for the moment when a command sent now begins to act
    double speed, path, height, pitch_rate
    double reference[N_REFERENCES]
    # The network's rates, with both actuators where they were at engagement and no gust:
    double speed_rate, path_rate, pitch_accel

cdef void predict(Network net, const double* reference, Forecast* ahead) noexcept nogil
