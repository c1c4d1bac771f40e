"""Which of a campaign's draws drive its errors and failures."""

from collections.abc import Mapping
from statistics import NormalDist

import msgspec
import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

MOST = 8
CHANCE = 0.05  # that an effect which no draw drives still lists one


class Correlated(msgspec.Struct):
    name: str
    correlation: float  # Spearman's; above zero, a larger draw goes with a larger effect


def rank(draws: Mapping[str, Values], effects: Mapping[str, Values]) -> dict[str, list[Correlated]]:
    """Strongest first. With so many draws, some correlate by chance; those that may have are left out."""
    threshold = NormalDist().inv_cdf(1 - CHANCE / 2 / len(draws))
    ranked: dict[bytes, Values] = {}  # by the cases that have the effect, which are mostly the same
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
    """Centred, and of length one unless all are equal. Importing SciPy's would add half a second."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - (counts + len(values)) / 2)[which]
    return np.asarray(ranks / (np.linalg.norm(ranks) or 1))
