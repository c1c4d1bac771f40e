"""Multilinear interpolation of a vehicle's tables, and the Mach number that they can depend on."""

cimport cython
from libc.math cimport INFINITY, sqrt

import numpy as np

from plant_server.vehicle.tables import INPUTS

# The U.S. Standard Atmosphere of 1976: layers by geopotential metres, with their K/m and K.
cdef enum:
    LAYERS = 8
cdef double BASES[LAYERS]
cdef double LAPSES[LAYERS]
cdef double TEMPERATURES[LAYERS]
BASES = [0.0, 11000.0, 20000.0, 32000.0, 47000.0, 51000.0, 71000.0, 84852.0]
LAPSES = [-0.0065, 0.0, 0.001, 0.0028, 0.0, -0.0028, -0.002, 0.0]
TEMPERATURES = [288.15, 216.65, 216.65, 228.65, 270.65, 270.65, 214.65, 186.946]
cdef double FOOT_M = 0.3048, EARTH_M = 6356766.0, GAMMA_R = 1.4 * 8314.32 / 28.9644


cpdef double mach(double speed_ft_s, double altitude_ft) noexcept nogil:
    cdef double height = FOOT_M * EARTH_M * altitude_ft / (EARTH_M + FOOT_M * altitude_ft)
    cdef int layer = 0
    while layer + 1 < LAYERS and height >= BASES[layer + 1]:
        layer += 1
    cdef double kelvin = TEMPERATURES[layer] + LAPSES[layer] * (height - BASES[layer])
    return FOOT_M * speed_ft_s / sqrt(GAMMA_R * kelvin)


cdef void move_to_cell(Lookup* table, const double* at) noexcept nogil:
    """Find the cell that contains `at`, and cache its corners. Inputs move slowly, so this is rare."""
    cdef int d, corner, low, high, middle, place, origin = 0
    cdef Cell* cell
    for d in range(table.dimensions):
        cell = &table.cells[d]
        low, high = 0, cell.size - 1
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if at[cell.input] >= cell.axis[middle] else (low, middle)
        cell.low, cell.per_width = cell.axis[low], 1.0 / (cell.axis[high] - cell.axis[low])
        cell.start = cell.axis[low] if low else -INFINITY
        cell.end = cell.axis[high] if high < cell.size - 1 else INFINITY
        origin += low * cell.stride
    for corner in range(1 << table.dimensions):
        place = origin
        for d in range(table.dimensions):
            place += (corner >> d & 1) * table.cells[d].stride
        table.corners[corner] = table.values[place]


cdef inline double interpolate(Lookup* table, const double* at, int dimensions) noexcept nogil:
    """Interpolate at `at`. Beyond the grid it extrapolates linearly, so that the trim search can proceed."""
    cdef double work[64]
    cdef const double* values = table.corners
    cdef double share
    cdef int d, i
    for d in range(dimensions):
        if not table.cells[d].start <= at[table.cells[d].input] < table.cells[d].end:
            move_to_cell(table, at)
            break
    for d in range(dimensions):
        share = (at[table.cells[d].input] - table.cells[d].low) * table.cells[d].per_width
        for i in range(1 << (dimensions - 1 - d)):
            work[i] = values[2 * i] + share * (values[2 * i + 1] - values[2 * i])
        values = work
    return values[0]


@cython.final
cdef class Tables:
    def __init__(self, grids, bounds):
        """`grids` is keyed by coefficient index. `bounds` gives each input's range that all grids cover."""
        cdef Lookup* table
        self.arrays, self.has_mach = [], "mach" in bounds
        for i, name in enumerate(INPUTS):
            self.lowest[i], self.highest[i] = bounds.get(name, (-INFINITY, INFINITY))
        for coefficient, grid in grids.items():
            table, values = &self.lookups[self.count], np.array(grid.array(), float)
            self.count += 1
            table.coefficient, table.dimensions, table.values = coefficient, values.ndim, self.keep(values)
            for d, (name, axis) in enumerate(zip(grid.inputs, grid.axes)):
                stride = values.strides[d] // values.itemsize
                points = np.array(axis, float)
                table.cells[d] = Cell(INPUTS.index(name), len(axis), stride, self.keep(points), 0, 0, 0, 0)

    cdef const double* keep(self, array) except NULL:
        self.arrays.append(array)
        return <const double*><size_t>array.ctypes.data

    cdef void add(self, const double* gains, double* coefficients) noexcept nogil:
        """Add the tables' values at `self.at` to `coefficients`. The caller sets every input but Mach."""
        cdef Lookup* table
        cdef double value
        cdef int i
        if self.has_mach:
            self.at[AT_MACH] = mach(self.at[AT_AIRSPEED], self.at[AT_ALTITUDE])
        for i in range(self.count):
            table = &self.lookups[i]
            if table.dimensions == 3:  # with a constant, the compiler unrolls the loops
                value = interpolate(table, self.at, 3)
            elif table.dimensions == 2:
                value = interpolate(table, self.at, 2)
            else:
                value = interpolate(table, self.at, table.dimensions)
            coefficients[table.coefficient] += gains[table.coefficient] * value

    cdef int outside(self) noexcept nogil:
        """The first input that was off a grid at the last `add`, or -1."""
        cdef int i
        for i in range(N_TABLE_INPUTS):
            if self.at[i] < self.lowest[i] or self.at[i] > self.highest[i]:
                return i
        return -1
