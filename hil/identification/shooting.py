"""Multiple shooting: short segments, each flown through the equations of motion from its own start.

The vehicle is unstable, so one long simulation would diverge whatever the coefficients. The modes
and actuators are taken from the record, and the five rigid states are integrated.
"""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from hil.identification.network import COLUMNS, Trainable
from hil.identification.records import DT_S, RIGID, Stretch
from plant_server.vehicle.dynamics import Dynamics
from plant_server.vehicle.spec import Vehicle
from plant_server.vehicle.trim import Array

STEP_S = 2 * DT_S  # Runge-Kutta needs the inputs at its midpoint too
BIN = 4  # steps over which errors are averaged: any more would hide the second bending mode
BATCH_S, START_ROUNDS = 60, 2
NUDGE = np.array([0.1, 1e-6, 1.0, 1e-6, 1e-6])


def integrate(rates: Callable[[Array], Array], start: Array, given: Array, step_s: float) -> Array:
    """Fly `start` (segments by states). `given` is time by segments by signals, at every half step.

    Returns `given` at every whole step, with its first columns replaced by the flown states.
    """
    count = start.shape[1]
    flown = given[::2].copy()

    def slope(state: Array, half_step: int) -> Array:
        return rates(np.hstack([state, given[half_step, :, count:]]))[:, :count]

    flown[0, :, :count] = state = start
    for step in range(len(flown) - 1):
        k1 = slope(state, 2 * step)
        k2 = slope(state + step_s / 2 * k1, 2 * step + 1)
        k3 = slope(state + step_s / 2 * k2, 2 * step + 1)
        state = state + step_s / 6 * (k1 + 2 * (k2 + k3) + slope(state + step_s * k3, 2 * step + 2))
        flown[step + 1, :, :count] = state
    return flown


def cut(records: list[Stretch], length_s: float, taken: Callable[[int], bool]) -> list["Segments"]:
    """Cut the seconds that are `taken` into batches of segments. Seconds are numbered across records."""
    size, per_second = round(length_s / DT_S), round(1 / DT_S)
    seconds = [
        (one, first) for one in records for first in range(0, len(one.points) - per_second, per_second)
    ]
    cuts = [
        (one, at)
        for n, (one, first) in enumerate(seconds)
        if taken(n)
        for at in range(first, first + per_second, size)
    ]
    count = round(BATCH_S / length_s)
    return [Segments(cuts[first : first + count], size) for first in range(0, len(cuts), count)]


def rms(batches: list["Segments"], vehicle: Vehicle) -> float:
    """Return the RMS error, in units of the noise, after fitting each segment's starting state."""
    for batch in batches:
        batch.fit_starts(vehicle)
    return float(np.sqrt(np.mean(np.concatenate([batch.residuals(vehicle) for batch in batches]) ** 2)))


class Segments:
    """A batch of segments. An error in a starting state acts almost linearly, so it is projected out."""

    def __init__(self, cuts: list[tuple[Stretch, int]], size: int) -> None:
        self.given = np.stack([one.points[first : first + size + 1] for one, first in cuts], axis=1)
        self._weights = np.array([1 / one.sigma for one, _ in cuts]) * np.sqrt(2 * BIN)
        self._measured = self._binned(self.given[:, :, :RIGID], 2 * BIN)
        self._starts = self.given[0, :, :RIGID].copy()

    def fit_starts(self, vehicle: Vehicle) -> None:
        """Fit each starting state. From a measured start, the noise would grow until the segment diverged."""
        for _ in range(START_ROUNDS):
            with np.errstate(all="ignore"):
                flown = self._fly(vehicle)
                basis, triangle = np.linalg.qr(self._sensitivity(vehicle, flown, {}))
                moves = np.linalg.solve(triangle, basis.mT @ self._errors(flown))[..., 0]
            self._starts -= np.nan_to_num(moves, posinf=0, neginf=0)

    def residuals(self, vehicle: Vehicle) -> Array:
        """Return the errors in units of the noise, with the effect of each starting state projected out."""
        with np.errstate(all="ignore"):  # a wild trial step diverges, and the optimiser steps back
            flown = self._fly(vehicle)
            return _beyond(self._sensitivity(vehicle, flown, {}), self._errors(flown)).ravel()

    def linearised(self, vehicle: Vehicle, learning: dict[str, Trainable]) -> Array:
        """Return the residuals in the first column, then their derivatives with respect to each parameter."""
        flown = self._fly(vehicle)
        slopes = self._sensitivity(vehicle, flown, learning)
        both = np.concatenate([self._errors(flown), slopes[:, :, RIGID:]], axis=2)
        return _beyond(slopes[:, :, :RIGID], both).reshape(-1, both.shape[2])

    def _fly(self, vehicle: Vehicle) -> Array:
        return integrate(Dynamics(vehicle, 0).derivatives, self._starts, self.given, STEP_S)

    def _binned(self, states: Array, width: int) -> Array:
        """Return trapezoidal means over each bin, indexed by segment, bin and state."""
        middles = (states[1:] + states[:-1]) / 2
        means: Array = middles.reshape(-1, width, *middles.shape[1:]).mean(1)
        return means.swapaxes(0, 1)

    def _errors(self, flown: Array) -> Array:
        fine, coarse = self._binned(flown[:, :, :RIGID], BIN), self._binned(flown[::2, :, :RIGID], BIN // 2)
        # Richardson's extrapolation gives the means that the record's own, shorter step would.
        errors: Array = (fine + (fine - coarse) / 4 - self._measured) * self._weights[:, None]
        return errors.reshape(len(errors), -1, 1)

    def _sensitivity(self, vehicle: Vehicle, flown: Array, learning: dict[str, Trainable]) -> Array:
        """Return the errors' derivatives with respect to the starting state, and then to each parameter."""
        middles = (flown[1:] + flown[:-1]) / 2
        steps, count, width = middles.shape
        points, dynamics = middles.reshape(-1, width), Dynamics(vehicle, 0)
        base = dynamics.derivatives(points)[:, :RIGID]

        def change(model: Dynamics, moved: Array) -> Array:
            return (model.derivatives(moved)[:, :RIGID] - base).reshape(steps, count, RIGID) * STEP_S

        nudges = np.eye(RIGID, width) * NUDGE[:, None]
        by_state = np.stack([change(dynamics, points + nudge) for nudge in nudges], axis=-1) / NUDGE
        half_step = np.eye(RIGID) + by_state / 2 + by_state @ by_state / 8
        transition = half_step @ half_step
        pushes, first = [], RIGID
        for name, trainable in learning.items():
            # The rates are linear in each coefficient, so raising its offset by 1 gives their slope exactly.
            raised = replace(
                vehicle.networks, **{name: replace(trainable.network, offset=trainable.network.offset + 1)}
            )
            push = half_step @ change(Dynamics(replace(vehicle, networks=raised), 0), points)[..., None]
            slopes = trainable.slopes(points[:, COLUMNS]).reshape(steps, count, 1, -1)
            pushes.append((slice(first, first := first + slopes.shape[-1]), push, slopes))

        now = np.tile(np.eye(RIGID, first), (count, 1, 1))
        binned = np.zeros((count, steps // BIN, RIGID, first))
        for step in range(steps):
            total = binned[:, step // BIN]
            total += now
            now = transition[step] @ now
            for columns, push, slopes in pushes:
                now[:, :, columns] += push[step] * slopes[step]
            total += now
        binned *= self._weights[:, None, :, None] / (2 * BIN)
        return binned.reshape(count, -1, first)


def _beyond(span: Array, columns: Array) -> Array:
    """For each segment, the part of `columns` that no combination of `span` explains."""
    basis: Array = np.linalg.qr(span).Q
    return columns - basis @ (basis.mT @ columns)
