"""Replaces runs of samples with straight lines that stay close to every one of them."""

from libc.math cimport INFINITY, NAN, isfinite

import numpy as np

cdef double TOLERANCE = 0.01  # of the range of the block


def simplify(
    const double[:] x, const double[:] y, Py_ssize_t size, Py_ssize_t most, double quiet,
    Py_ssize_t most_if_quiet
):
    """Return each block's range of values, how many of its `size` rows are kept, and the kept rows.

    The ends and the extremes of a block are kept, and so are both sides of each gap. A block that would need
    more than `most` rows keeps none. If its range is at most `quiet`, the bound is `most_if_quiet`.
    """
    cdef Py_ssize_t blocks = (y.shape[0] + size - 1) // size
    ranges, counts, rows = np.empty((blocks, 2)), np.empty(blocks, np.intp), np.empty(y.shape[0], np.intp)
    cdef double[:, ::1] ends = ranges
    cdef Py_ssize_t[::1] count = counts, kept = rows
    cdef Py_ssize_t block, first, last, row, lowest, highest, allowed, total = 0
    cdef double low, high
    for block in range(blocks):
        first, last = block * size, min((block + 1) * size, y.shape[0]) - 1
        low, high, lowest, highest = INFINITY, -INFINITY, -1, -1
        for row in range(first, last + 1):
            if y[row] < low and y[row] > -INFINITY:
                low, lowest = y[row], row
            if y[row] > high and y[row] < INFINITY:
                high, highest = y[row], row
        if lowest < 0:
            ends[block, 0] = ends[block, 1] = NAN
            kept[total], count[block] = first, 1
        else:
            ends[block, 0], ends[block, 1] = low, high
            allowed = most_if_quiet if high - low <= quiet else most
            count[block] = trace(x, y, first, last, lowest, highest, allowed, &kept[total])
        total += count[block]
    return ranges, counts, rows[:total]


cdef Py_ssize_t trace(
    const double[:] x, const double[:] y, Py_ssize_t first, Py_ssize_t last, Py_ssize_t lowest,
    Py_ssize_t highest, Py_ssize_t most, Py_ssize_t* kept
) noexcept:
    """Extends each line for as long as its slope passes within the tolerance of every row so far."""
    cdef double tolerance = TOLERANCE * (y[highest] - y[lowest])
    cdef double steepest = INFINITY, flattest = -INFINITY, per_x, slope
    cdef Py_ssize_t row, start = first, count = 1
    cdef bint ends_here
    kept[0] = first
    for row in range(first + 1, last + 1):
        if row == last or isfinite(y[row]) != isfinite(y[row - 1]):
            ends_here = True
        elif not isfinite(y[row]):
            continue
        elif row == lowest or row == highest or not isfinite(y[row + 1]):
            ends_here = True
        else:
            per_x = 1 / (x[row] - x[start])
            steepest = min(steepest, (y[row] + tolerance - y[start]) * per_x)
            flattest = max(flattest, (y[row] - tolerance - y[start]) * per_x)
            slope = (y[row + 1] - y[start]) / (x[row + 1] - x[start])
            ends_here = not flattest <= slope <= steepest
        if ends_here:
            if count == most:
                return 0
            kept[count] = start = row
            count, steepest, flattest = count + 1, INFINITY, -INFINITY
    return count
