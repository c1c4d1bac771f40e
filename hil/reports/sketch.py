"""Fewer points that draw the same picture."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]


class Curve(NamedTuple):
    x: Values
    y: Values


def decimate(curve: Curve, buckets: int) -> Curve:
    """Both ends, and the lowest and highest point of each bucket. A bucket of NaN stays a gap."""
    count = len(curve.y)
    if count <= 2 * buckets + 2:
        return Curve(curve.x.copy(), curve.y.copy())
    size = -(-count // buckets)
    padded = np.empty(-(-count // size) * size)
    padded[:count], padded[count:] = curve.y, curve.y[-1]
    low = high = padded.reshape(-1, size)
    if (missing := np.isnan(low)).any():
        low, high = np.where(missing, np.inf, low), np.where(missing, -np.inf, high)
    starts = np.arange(0, count, size)
    kept = np.unique(np.concatenate([[0, count - 1], starts + low.argmin(1), starts + high.argmax(1)]))
    return Curve(curve.x[kept], curve.y[kept])
