"""Gain, phase and delay margins of the loop at one input, with the other input's loop closed."""

import math
from typing import NamedTuple

import numpy as np

from hil.design import loop
from plant_server.vehicle.trim import Array

SLOWEST_RAD_S = 0.02
POINTS = 1500  # 0.8% apart at 1 kHz, so several fall on the peak of a bending mode
CLOSER = np.linspace(0.99, 1.01, 20)  # factors for a finer grid around each crossing
WIDEST_GAIN = 100.0


class Margin(NamedTuple):
    value: float
    frequency_rad_s: float  # of the oscillation that starts at this limit; NaN if there is no limit


class Margins(NamedTuple):
    gain_down: Margin  # a factor below 1, or 0 if there is no limit
    gain_up: Margin  # a factor above 1, or inf
    phase_deg: Margin
    delay_s: Margin  # in addition to the scenario's own delay


class Disk(NamedTuple):
    """The balanced disk margin: how far gain and phase may change together."""

    value: float
    frequency_rad_s: float
    gain_down: float
    gain_up: float
    phase_deg: float


def disk(w: Array, response: loop.Complex) -> Disk:
    distance = abs(1 / (1 + response) - 0.5)
    size = 1 / float(distance.max())
    gain_up = (2 + size) / (2 - size) if size < 2 else math.inf
    return Disk(
        size, float(w[distance.argmax()]), 1 / gain_up, gain_up, math.degrees(2 * math.atan(size / 2))
    )


def margins(plant: loop.System, law: loop.System, rate_hz: float) -> list[Margins]:
    """Return the margins at phi and at the elevator. They are valid only if the closed loop is stable."""

    def loops(w: Array) -> loop.Complex:
        z = np.exp(1j * w / rate_hz)
        return 1 / loop.sensitivity(plant.response(z), law.response(z))[:, [0, 1], [0, 1]] - 1

    w = np.geomspace(SLOWEST_RAD_S, math.pi * rate_hz, POINTS)
    coarse = loops(w)
    near = np.outer([margin.frequency_rad_s for each in coarse.T for margin in of_loop(w, each)], CLOSER)
    near = near[np.isfinite(near)]
    w, order = np.unique(np.concatenate([w, near]), return_index=True)
    return [of_loop(w, each) for each in np.concatenate([coarse, loops(near)])[order].T]


def worst(many: list[Margins]) -> Margins:
    down, up, phase, delay = zip(*many, strict=True)
    return Margins(max(down), min(up), min(phase), min(delay))


def of_loop(w: Array, response: loop.Complex) -> Margins:
    level = np.log(np.maximum(np.abs(response), 1e-300))
    phase = np.unwrap(np.angle(-response))  # a multiple of 2 pi where the loop's phase is -180 degrees
    at = _zeros(np.sin(phase / 2))
    gains = [
        Margin(math.exp(-size), frequency)
        for size, frequency in zip(_read(level, at), _read(w, at), strict=True)
        if abs(size) < math.log(WIDEST_GAIN)
    ]
    at = _zeros(level)
    lags = [(angle % math.tau, f) for angle, f in zip(_read(phase, at), _read(w, at), strict=True)]
    unlimited = Margin(math.inf, math.nan)
    return Margins(
        max((gain for gain in gains if gain.value < 1), default=Margin(0.0, math.nan)),
        min((gain for gain in gains if gain.value >= 1), default=unlimited),
        min((Margin(math.degrees(min(lag, math.tau - lag)), f) for lag, f in lags), default=unlimited),
        min((Margin(lag / f, f) for lag, f in lags), default=unlimited),
    )


def _zeros(values: Array) -> Array:
    """Return the zero crossings of `values`, as fractional indices."""
    before = np.flatnonzero((values[:-1] < 0) != (values[1:] < 0))
    return before + values[before] / (values[before] - values[before + 1])


def _read(values: Array, at: Array) -> list[float]:
    return [float(value) for value in np.interp(at, np.arange(len(values)), values)]
