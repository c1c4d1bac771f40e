from plant_server.vehicle.lookup cimport Tables


cdef enum:
    N_COEFFICIENTS = 8
    N_TERMS = 11  # alpha^0..3, elevator^1..2, canard^1..2, eta1..3
    N_GANGED_TERMS = 9  # with the canard folded into the elevator
    MAX_FUEL_LEVELS = 32
    N_NETWORKS = 4  # thrust, lift, drag and moment
    N_NETWORK_INPUTS = 6
    MAX_UNITS = 16

cdef struct Network:  # with its centre and scale folded into the weights
    int units
    double weights[N_NETWORK_INPUTS][MAX_UNITS]
    double bias[MAX_UNITS]
    double output[MAX_UNITS]
    double offset

cdef struct Wind:
    double head_ft_s
    double up_ft_s

cdef class Dynamics:
    cdef double area, chord, thrust_arm, gravity, density, per_scale_height, canard_gain, modal_damping
    cdef int levels
    cdef double fuel_table[6][MAX_FUEL_LEVELS]
    cdef double terms[N_COEFFICIENTS][N_TERMS]
    cdef double ganged[N_GANGED_TERMS][N_COEFFICIENTS]
    cdef double per_mass, per_inertia
    cdef double stiffness[3]
    cdef double friction[3]
    cdef Wind wind
    cdef bint learned
    cdef Network networks[N_NETWORKS]
    cdef Tables tables
    cdef double gain[N_COEFFICIENTS]  # on each coefficient's network and table

    cdef void load_fuel(self, double level) noexcept nogil
    cdef void gang(self, const double* terms) noexcept nogil
    cdef void coefficients(self, double alpha, double elevator, const double* x, double* c) noexcept nogil
    cdef void add_networks(
        self, double alpha, double elevator, double phi, const double* x, double* c
    ) noexcept nogil
    cdef void add_tables(
        self, double alpha, double elevator, double phi, double airspeed, const double* x, double* c
    ) noexcept nogil
    cdef void rates(self, const double* x, double phi, double elevator, double* out) noexcept nogil
