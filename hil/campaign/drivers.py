"""Which of a campaign's draws drive its errors and failures."""

from collections.abc import Mapping
from statistics import NormalDist

import msgspec
import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

MOST = 8
CHANCE = 0.05  # the probability of listing a driver for an effect that has none


class Correlated(msgspec.Struct):
    name: str
    correlation: float  # Spearman's; above zero, a larger draw goes with a larger effect


def rank(draws: Mapping[str, Values], effects: Mapping[str, Values]) -> dict[str, list[Correlated]]:
    """Return the draws that correlate with each effect, strongest first.

    Correlations small enough to be chance, given the number of draws, are left out.
    """
    threshold = NormalDist().inv_cdf(1 - CHANCE / 2 / len(draws))
    ranked: dict[bytes, Values] = {}  # cached by which cases have a value; most effects share that
    found: dict[str, list[Correlated]] = {}
    for effect, values in effects.items():
        known = ~np.isnan(values)
        if known.sum() < 3:
            found[effect] = []
            continue
        if known.tobytes() not in ranked:
            ranked[known.tobytes()] = np.array([_unit_ranks(drawn[known]) for drawn in draws.values()])
        correlations = ranked[known.tobytes()] @ _unit_ranks(values[known])
        clear = [
            Correlated(name, round(correlation, 3))
            for name, correlation in zip(draws, correlations.tolist(), strict=True)
            if abs(correlation) * (known.sum() - 1) ** 0.5 > threshold
        ]
        found[effect] = sorted(clear, key=lambda driver: -abs(driver.correlation))[:MOST]
    return found


def _unit_ranks(values: Values) -> Values:
    """Return the ranks, centred and scaled to unit length (zeros if all values are equal).

    SciPy is not used because importing it takes half a second.
    """
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - (counts + len(values)) / 2)[which]
    return np.asarray(ranks / (np.linalg.norm(ranks) or 1))
