"""How fast each column was really sampled, and how noisy it is."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.signal import welch

from fcs.errors import InputError
from plant_server.vehicle.trim import Array

# The lowest sampling rates, set by the fastest motion that matters: the excitation's, or a mode's own.
LOWEST_HZ = {"velocity_ft_s": 10, "gamma_rad": 10, "altitude_ft": 10, "phi": 20}
OTHERS_LOWEST_HZ = 50
QUIET_BAND_HZ = (11, 30)  # above the excitation, and below a usual anti-aliasing filter

Rows = NDArray[np.intp]


def restored(path: Path, name: str, times: Array, values: Array) -> tuple[Array, Array, str | None]:
    """Undo the hold or interpolation of a column that was sampled more slowly than it was logged.

    Returns a smooth curve through the real samples, their times, and a note if the column was changed.
    """
    held = _regular(np.diff(values) != 0, 1)
    bends = np.abs(np.diff(values, 2))
    rows = held if held is not None else _regular(bends > 0.25 * np.sqrt(np.mean(bends**2)), 2, bends)
    if rows is None:
        return values, times, None
    rate_hz = (len(rows) - 1) / (times[rows[-1]] - times[rows[0]])
    how = f"{name} is {'interpolated' if held is None else 'held'} between samples at {rate_hz:.3g} Hz"
    if rate_hz < 0.95 * (lowest := LOWEST_HZ.get(name, OTHERS_LOWEST_HZ)):
        raise InputError(f"{path}: {how}, which is too slow; it needs at least {lowest} Hz")
    return (
        CubicSpline(times[rows], values[rows])(times.clip(times[rows[0]], times[rows[-1]])),
        times[rows],
        how,
    )


def _regular(marked: NDArray[np.bool_], widest: int, sizes: Array | None = None) -> Rows | None:
    """Return the rows of the real samples if the marks come in short, evenly spaced runs, or else None.

    Some marks may be missing.
    """
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
    if len(edges) < 10 or np.mean(edges[:, 1] - edges[:, 0] <= widest) < 0.95:
        return None
    firsts, lasts = edges[:, 0], edges[:, 1] - 1
    rows = 1 + (firsts if sizes is None else np.where(sizes[firsts] >= sizes[lasts], firsts, lasts))
    gaps = np.diff(rows)
    usual = np.quantile(gaps, 0.3, method="lower")
    period = gaps[np.abs(gaps - usual) <= (usual > 2)].mean()
    counts = np.maximum(np.rint(gaps / period), 1)
    steady = np.abs(gaps - counts * period) < (1 if period % 1 else 0.5)
    if steady.mean() < 0.97 or np.mean(counts == 1) < 0.6 or np.ptp(rows) < 0.8 * len(marked):
        return None
    numbers = np.append(0, np.cumsum(counts))
    return np.unique(np.rint(np.interp(np.arange(numbers[-1] + 1), numbers, rows)).astype(np.intp))


def noise_density(values: Array, rate_hz: float) -> float:
    """Return the one-sided noise density, per Hz.

    It is the median over a quiet band, so peaks of motion and an anti-aliasing filter do not affect it.
    """
    hz, density = welch(
        values, rate_hz, "blackmanharris", min(len(values), max(round(rate_hz), 32)), detrend="linear"
    )
    low, high = min(QUIET_BAND_HZ[0], rate_hz / 4), min(QUIET_BAND_HZ[1], rate_hz / 2)
    return float(np.median(density[(hz >= low) & (hz <= high)]))
