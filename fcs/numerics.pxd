# Elementary functions of the tick path. Unlike libm's, which are picked by CPU at load time,
# these round alike on every IEEE 754 machine, and they inline and vectorise.

from libc.math cimport cos, fabs, sin
from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef inline double clip(double x, double low, double high) noexcept nogil:
    x = low if x < low else x
    return high if x > high else x


cdef inline double reduce(double x, double* power) noexcept nogil:
    """Return r such that exp(x) = power * exp(r) and |r| < 0.35. x is clipped to +-700."""
    cdef uint64_t bits
    x = clip(x, -700.0, 700.0)
    # Adding 1.5 * 2^52 rounds x / ln 2 to an integer k and leaves it in the low bits.
    cdef double shifted = x * 1.4426950408889634 + 6755399441055744.0
    cdef double k = shifted - 6755399441055744.0
    memcpy(&bits, &shifted, 8)
    bits = (bits + 1023) << 52
    memcpy(power, &bits, 8)
    return (x - k * 6.93147180369123816490e-01) - k * 1.90821492927058770002e-10


cdef inline void pade(double r, double* above, double* below) noexcept nogil:
    """The [6/6] approximant: above / below is exp(r) to rounding."""
    cdef double s = r * r
    cdef double even = (1.0 + s * (5.0 / 44)) + s * s * (1.0 / 792 + s * (1.0 / 665280))
    cdef double odd = r * ((0.5 + s * (1.0 / 66)) + s * s * (1.0 / 15840))
    above[0] = even + odd
    below[0] = even - odd


cdef inline double exponential(double x) noexcept nogil:
    cdef double power, above, below
    pade(reduce(x, &power), &above, &below)
    return power * above / below


cdef inline void sigmoids(double* values, int count) noexcept nogil:
    """1 / (1 + exp(-x)) of up to 16 values, in place. Short passes keep the processor's pipelines full."""
    cdef double power[16]
    cdef double above[16]
    cdef double below[16]
    cdef int i
    for i in range(count):
        values[i] = reduce(-values[i], &power[i])
    for i in range(count):
        pade(values[i], &above[i], &below[i])
    for i in range(count):
        values[i] = below[i] / (below[i] + power[i] * above[i])


cdef inline void sine_cosine(double x, double* sine, double* cosine) noexcept nogil:
    """Taylor series, exact to rounding for the angles of cruise flight; libm beyond 14 degrees."""
    cdef double s = x * x
    cdef double s2 = s * s
    if fabs(x) > 0.25:
        sine[0] = sin(x)
        cosine[0] = cos(x)
        return
    sine[0] = x + x * s * (
        (-1.0 / 6 + s * (1.0 / 120)) + s2 * ((-1.0 / 5040 + s * (1.0 / 362880)) - s2 * (1.0 / 39916800))
    )
    cosine[0] = 1.0 + s * (
        (-0.5 + s * (1.0 / 24))
        + s2 * ((-1.0 / 720 + s * (1.0 / 40320)) + s2 * (-1.0 / 3628800 + s * (1.0 / 479001600)))
    )


cdef inline double square(double x) noexcept nogil:
    return x * x


cdef inline double dot(const double* a, const double* b, int size) noexcept nogil:
    """Return the dot product of `a` and `b`. `size` must be even."""
    cdef double even = 0.0, odd = 0.0
    cdef int k
    for k in range(0, size, 2):
        even += a[k] * b[k]
        odd += a[k + 1] * b[k + 1]
    return even + odd
