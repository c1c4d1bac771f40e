"""Flight records, checked and brought to one rate."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline

from fcs.signals import INPUTS, STATES
from hil.identification import logs, sampling, stretches
from hil.identification.logs import Log
from hil.identification.units import Mapped
from plant_server.vehicle.spec import Vehicle
from plant_server.vehicle.trim import Array

SIGNALS = (*STATES, *INPUTS, "fuel")  # the columns of every array of points
RIGID = 5
V, GAMMA, H, ALPHA, Q = SIGNALS[:RIGID]
MODES = ("eta1", "eta2", "eta3")
DT_S = 0.005
TRUTH_STEP_S = 0.002
# The least noise assumed for each rigid state, since the integration is no more accurate than this.
NOISE_FLOOR = np.array([1e-2, 2e-6, 2e-2, 6e-6, 1e-5])


@dataclass(frozen=True, eq=False)
class Stretch:
    """An unbroken stretch of a record. The stretches of one file share their `notes`."""

    path: Path
    points: Array  # as measured, every DT_S
    sigma: Array  # of the noise left on the rigid states of `points`
    truth: Array | None  # the time and the true signals, for a simulation with noisy sensors
    has_fuel: bool
    vehicle: Vehicle | None  # the vehicle that flew, if the record holds it
    notes: list[str] = field(repr=False)


def load(paths: Sequence[Path], fuel: float, mapped: Mapped | None = None) -> list[Stretch]:
    """Read records into stretches. `fuel` is the level for files that have no fuel column."""
    records: list[Stretch] = []
    for path in paths:
        log = logs.read(path, mapped or {}, _seconds(records))
        records += [_resampled(log, rows, times, fuel) for rows, times in stretches.cut(log)]
        logs.check_length(path, _seconds(records))
        del log  # free its memory before the next is read
    return records


def column(points: Array, name: str) -> Array:
    return points[:, SIGNALS.index(name)]


def _seconds(records: list[Stretch]) -> float:
    return DT_S * sum(len(record.points) - 1 for record in records)


def _resampled(log: Log, rows: NDArray[np.intp], times: Array, fuel: float) -> Stretch:
    step_s = times[-1] / (len(times) - 1)
    # Averaging states and inputs alike preserves the equations between them, and uses every sample.
    width = max(1, round(DT_S / step_s))

    def averaged(values: Array) -> Array:
        return np.asarray(values[: len(values) // width * width].reshape(-1, width).mean(1))

    middles = averaged(times)
    wanted = np.arange(middles[0], middles[-1], DT_S)
    points, sigma = np.full((len(wanted), len(SIGNALS)), float(fuel)), NOISE_FLOOR.copy()
    kept = slice(None, None, max(1, round(TRUTH_STEP_S / step_s)))
    truth = (
        np.column_stack([times[kept] - wanted[0], np.full((len(times[kept]), len(SIGNALS)), fuel)])
        if log.true
        else None
    )
    for index, name in enumerate(SIGNALS):
        if name not in log.columns:
            continue
        values, sampled = log.columns[name][rows], times
        if name != "fuel" and not name.endswith("_rate"):  # only the checks use the modes' rates
            values, sampled, how = sampling.restored(log.path, name, times, values)
            if how and not any(note.startswith(f"{name} is ") for note in log.notes):
                log.notes.append(how)
        points[:, index] = CubicSpline(middles, averaged(values))(wanted)
        if index < RIGID:
            density = sampling.noise_density(
                np.interp(sampled, times, values), (len(sampled) - 1) / np.ptp(sampled)
            )
            sigma[index] = max(sigma[index], np.sqrt(density / (2 * DT_S)))
        if truth is not None:
            truth[:, 1 + index] = (log.true[name][rows] if name in log.true else values)[kept]
    return Stretch(log.path, points, sigma, truth, "fuel" in log.columns, log.vehicle, log.notes)
