"""Fits the change of one signal to the integrals of others, which needs no derivative of noisy data."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hil.identification.records import DT_S, Stretch
from plant_server.vehicle.trim import Array

SURE = 4  # standard errors


class Fit(NamedTuple):
    """A fitted gain for each rate, followed by a constant rate, with their standard errors."""

    gains: Array
    errors: Array
    unexplained: float  # the share of the variance

    def differs(self, index: int, expected: float, by: float, sure: float = SURE) -> bool:
        """Whether gain `index` differs from `expected`, allowing for `by` and for `sure` standard errors.

        This also allows for noise on a rate, which shrinks its gain by at most the unexplained share.
        """
        gain, slack = self.gains[index], math.hypot(sure * self.errors[index], by)
        stretched = gain / max(1 - self.unexplained, 1e-3)
        return not min(gain, stretched) - slack <= expected <= max(gain, stretched) + slack


def fit(records: Sequence[Stretch], span_s: float, terms: Callable[[Array], Sequence[Array]]) -> Fit:
    """Fit a signal to its rates, averaging over `span_s`.

    `terms(points)` returns the signal and then the rates.
    """
    return fit_columns((terms(record.points) for record in records), span_s)


def fit_columns(stretches: Iterable[Sequence[Array]], span_s: float) -> Fit:
    width, changes = round(span_s / DT_S), []
    for signal, *rates in stretches:
        columns = np.column_stack([*rates, np.ones(len(signal))])
        both = np.column_stack([signal, DT_S * (np.cumsum(columns, axis=0) - columns / 2)])
        means = both[: len(both) // width * width].reshape(-1, width, both.shape[1]).mean(1)
        changes.append(np.diff(means, axis=0))
    change, integrals = np.concatenate(changes)[:, 0], np.concatenate(changes)[:, 1:]
    moves = integrals.any(axis=0)
    scale = np.where(moves, np.linalg.norm(integrals, axis=0), 1.0)
    inverse = np.linalg.pinv(integrals / scale, 1e-10) / scale[:, None]
    gains = inverse @ change
    left = float(np.sum((change - integrals @ gains) ** 2)) / max(len(change) - len(gains), 1)
    errors = np.where(moves, np.sqrt(left) * np.linalg.norm(inverse, axis=1), np.inf)
    return Fit(gains, errors, min(1.0, left / max(float(change.var()), 1e-300)))


def rate_of(values: Array) -> Array:
    """Return the time derivative.

    If `values` and their derivative are both fitted as rates, the ratio of their gains is how late `values`
    are.
    """
    return np.asarray(np.gradient(values, DT_S))
