"""Cuts a log into unbroken stretches, and says what it left out."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from fcs.errors import InputError
from hil.identification import units
from hil.identification.logs import Log
from plant_server.vehicle.trim import Array

LOWEST_RATE_HZ, SHORTEST_S = 100, 2
# Beyond these a column is in other units, degrees most often, or is not what its name says.
PLAUSIBLE = {"velocity_ft_s": (1, 4e4), "altitude_ft": (-2e3, 1e6), "phi": (-1, 5), "fuel": (0, 1)}
PLAUSIBLE |= dict.fromkeys(("gamma_rad", "alpha_rad", "elevator_rad"), (-0.8, 0.8))
SPIKE = 3  # a spike is this many times the range of the rest of its column, which no motion or noise is
BRIDGED_S = 0.011  # a gap up to this long, or of one row, is interpolated across
SPARSE = 0.3  # a column with a larger share of empty cells is taken to be logged at a lower rate

Mask = NDArray[np.bool_]


def cut(log: Log) -> Iterator[tuple[NDArray[np.intp], Array]]:
    """Yield the rows of each stretch, and their times. Also fills the empty cells of slow columns."""
    time_s, causes = log.columns["time_s"], list[str]()

    def first_of(bad: Mask, cause: str) -> Mask:
        if bad.any():
            row = int(bad.argmax())
            causes.append(f"data row {row + 1}, at {time_s[row]:.10g} s: {cause}")
        return bad

    repeated = np.append(
        False, np.all([values[1:] == values[:-1] for values in log.columns.values()], axis=0)
    )
    if len(time_s) < 2 or repeated[1:].all():
        raise InputError(f"{log.path}: a record must cover at least {SHORTEST_S} s")
    bad = np.zeros(len(time_s), bool)
    for name, values in log.columns.items():
        if name != "time_s" and np.isnan(values).mean() > SPARSE:
            values[:] = values[np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))]
        bad |= first_of(~np.isfinite(values), f"{name} is empty or not finite")
        if name != "time_s":
            bad |= first_of(_spikes(log, name, values), f"{name} has a spike")
    rows = np.flatnonzero(~bad & ~first_of(repeated, "it repeats the row above"))
    times = time_s[rows]
    step_s, digit_s = _step(log, times, causes), _last_digit(times)
    steps = np.diff(times)
    gaps = (steps < 0) | (steps > max(2.5 * step_s, BRIDGED_S, step_s + 1.01 * digit_s))
    for jumps, cause in (
        (gaps & (steps > 0), f"a gap follows, where rows are {step_s:.4g} s apart"),
        (steps < 0, "time_s goes back after it"),
    ):
        first_of(np.isin(np.arange(len(time_s)), rows[:-1][jumps & (np.diff(rows) == 1)]), cause)
    edges = np.array([0, *(np.flatnonzero(gaps) + 1), len(rows)])
    kept = [slice(*ends) for ends in pairwise(edges) if (ends[1] - ends[0]) * step_s >= SHORTEST_S]
    if not kept:
        raise InputError(
            f"{log.path}: no unbroken stretch covers at least {SHORTEST_S} s"
            + "".join(f"; {cause}" for cause in causes[:1])
        )
    if causes:
        left_out = len(time_s) - sum(part.stop - part.start for part in kept)
        split = f", and the rest is in {len(kept)} stretches" * (len(kept) > 1)
        log.notes.append(f"{'; '.join(causes[:3])}. Rows left out: {left_out:,}{split}")
    for part in kept:
        yield rows[part], _evened(log, times[part] - times[part.start], digit_s)


def _spikes(log: Log, name: str, values: Array) -> Mask:
    """Return a mask of isolated outliers. A column that stays outside its plausible range is refused."""
    finite = np.isfinite(values)
    if not finite.any():
        raise InputError(f"{log.path}: {name} has no values")
    rest = median_filter(np.where(finite, values, np.median(values[finite])), 5, mode="mirror")
    low, high = PLAUSIBLE.get(name, (-1e9, 1e9))
    if (outside := (rest < low) | (rest > high)).any():
        known = ", ".join(units.units_of(name))
        raise InputError(
            f"{log.path}: data row {outside.argmax() + 1}: {name} is outside [{low:g}, {high:g}]; "
            f"check its units, which --columns can give as one of {known}"
        )
    return np.asarray(np.abs(values - rest) > SPIKE * (np.ptp(rest) or np.inf))


def _step(log: Log, times: Array, causes: list[str]) -> float:
    """Return the time between rows, measured over many rows because the times may be rounded."""
    span = min(40, len(times) - 1)
    step_s = float(np.median(times[span:] - times[:-span])) / span if span > 0 else np.inf
    if not 0 < step_s <= 1.01 / LOWEST_RATE_HZ:
        cause = (
            f"rows come at {1 / step_s:g} Hz, and {LOWEST_RATE_HZ} Hz is the least; is time_s in s?"
            if step_s > 0
            else "time_s does not rise"
        )
        raise InputError(f"{log.path}: {'; '.join([cause, *causes[:1]])}")
    return step_s


def _last_digit(times: Array) -> float:
    """Return the resolution to which the times were rounded, or 0 if there is none."""
    sample = times[:1000] - times[0]
    steps = (10.0**-digits for digits in range(5))
    return next((step for step in steps if np.abs(sample / step - np.rint(sample / step)).max() < 0.01), 0.0)


def _evened(log: Log, times: Array, digit_s: float) -> Array:
    """Return evenly spaced times if rounding explains their unevenness, and otherwise `times` itself."""
    rows = np.arange(len(times))
    even = np.polyval(np.polyfit(rows, times, 1), rows)
    if np.abs(times - even).max() <= 0.6 * digit_s and np.ptp(np.diff(times)) > 0.5 * digit_s:
        return np.asarray(even - even[0])
    if (stuck := np.diff(times) <= 0).any():
        raise InputError(f"{log.path}: time_s does not rise, {times[stuck.argmax()]:.10g} s into a stretch")
    return times
