# Elementary functions of the tick path. Unlike libm's, which are picked by CPU at load time,
# these round alike on every IEEE 754 machine, and they inline and vectorise.

from libc.math cimport cos, fabs, sin
from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef inline double clip(double x, double low, double high) noexcept nogil:
    x = low if x < low else x
    return high if x > high else x


cdef inline double exponential(double x) noexcept nogil:
    """exp(x) to about an ulp, saturating beyond |x| = 700."""
    cdef double shifted, k, r, r2, r4, tail, power
    cdef uint64_t bits
    x = clip(x, -700.0, 700.0)
    # Adding 1.5 * 2^52 rounds x / ln 2 to an integer k and leaves it in the low bits.
    shifted = x * 1.4426950408889634 + 6755399441055744.0
    k = shifted - 6755399441055744.0
    r = (x - k * 6.93147180369123816490e-01) - k * 1.90821492927058770002e-10
    r2 = r * r
    r4 = r2 * r2
    tail = (
        ((1.0 / 2 + r * (1.0 / 6)) + r2 * (1.0 / 24 + r * (1.0 / 120)))
        + r4 * ((1.0 / 720 + r * (1.0 / 5040)) + r2 * (1.0 / 40320 + r * (1.0 / 362880)))
        + r4 * r4 * (
            (1.0 / 3628800 + r * (1.0 / 39916800)) + r2 * (1.0 / 479001600 + r * (1.0 / 6227020800.0))
        )
    )
    memcpy(&bits, &shifted, 8)
    bits = (bits + 1023) << 52
    memcpy(&power, &bits, 8)
    return (1.0 + (r + r2 * tail)) * power


cdef inline double sigmoid(double x) noexcept nogil:
    return 1.0 / (1.0 + exponential(-x))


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
