from fcs.types cimport N_STATES, Sample


cdef enum:
    LANES = 12  # N_STATES, padded with zeros to whole SIMD registers

cdef struct Network:
    double a[LANES]
    double b[LANES]
    double m1
    double m2
    double k
    double phi_slope[LANES]
    double psi_slope[LANES]
    double sees_phi[LANES]  # 1 where that element of Psi is not zero
    double sees_elevator[LANES]
    double injection[LANES]  # L
    double weight_rate[LANES]  # eta p b
    double beta_rate[LANES]  # lambda p b
    double beta_low[LANES]
    double beta_high[LANES]
    double initial_error[LANES]
    double drag_slope
    double lag_s
    double leakage_per_s
    bint centred

cdef class Identifier:
    cdef Network net
    cdef double dt
    cdef bint one_slope
    cdef unsigned int seen
    cdef double lagged_phi
    cdef double u0[2]
    cdef double x0[LANES]
    cdef double estimate[LANES]
    cdef double columns[N_STATES][LANES]  # W, transposed so that sums over j vectorise in order
    cdef double beta[LANES]
    cdef double first_columns[N_STATES][LANES]
    cdef double first_beta[LANES]
    cdef unsigned int steps
    # Values for the current tick:
    cdef double y[LANES]
    cdef double e[LANES]
    cdef double phi[LANES]
    cdef double psi[LANES]
    cdef double f[LANES]

    cdef void take_in(self, const Sample* sample) noexcept nogil
    cdef void engage(self, const Sample* sample) noexcept nogil
    cdef void observe(self, const double* measured, unsigned int valid) noexcept nogil
    cdef void advance(self, const double* command) noexcept nogil
    cdef void leak(self, double share) noexcept nogil
