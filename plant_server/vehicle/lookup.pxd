cdef enum:  # the order of tables.INPUTS
    AT_ALPHA
    AT_ELEVATOR
    AT_PHI
    AT_PITCH_RATE
    AT_AIRSPEED
    AT_ALTITUDE
    AT_MACH
    N_TABLE_INPUTS

cdef enum:
    MAX_TABLES = 8

cdef struct Cell:  # the current grid cell along one axis
    int input
    int size
    int stride
    const double* axis
    double start, end  # the cell's input range; the outermost cells extend to infinity
    double low, per_width

cdef struct Lookup:
    int coefficient
    int dimensions
    const double* values
    Cell cells[N_TABLE_INPUTS]
    double corners[128]  # the values at the corners of the last cell used

cdef class Tables:
    cdef list arrays  # owns the axes and values
    cdef int count
    cdef bint has_mach
    cdef Lookup lookups[MAX_TABLES]
    cdef double at[N_TABLE_INPUTS]
    cdef double lowest[N_TABLE_INPUTS]
    cdef double highest[N_TABLE_INPUTS]

    cdef const double* keep(self, array) except NULL
    cdef void add(self, const double* gains, double* coefficients) noexcept nogil
    cdef int outside(self) noexcept nogil
