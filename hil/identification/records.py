"""Flight records, checked and brought to one rate."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.ndimage import median_filter

from fcs.errors import InputError
from fcs.signals import INPUTS, MEASURED, STATES
from plant_server.record.reading import open_record
from plant_server.vehicle.columns import open_source
from plant_server.vehicle.trim import Array
from plant_server.world.schedule import Effect

SIGNALS = (*STATES, *INPUTS, "fuel")  # the columns of every array of points
RIGID = 5
DT_S = 0.005
LOWEST_RATE_HZ, SHORTEST_S, LONGEST_S = 100, 2, 1200
# What a quiet sensor is trusted to, since the integration is no better.
NOISE_FLOOR = np.array([1e-2, 2e-6, 2e-2, 6e-6, 1e-5])
# Beyond these a column is in other units, degrees most often, or is not what its name says.
PLAUSIBLE = {"velocity_ft_s": (1, 4e4), "altitude_ft": (-2e3, 1e6), "phi": (-1, 5), "time_s": (-1e10, 1e10)}
PLAUSIBLE |= dict.fromkeys(("gamma_rad", "alpha_rad", "elevator_rad"), (-0.8, 0.8))
SPIKE = 3  # times the range of the rest of its column: no motion or noise jumps so far and back
UNMODELLED = {Effect.WEAKEN, Effect.GUST, Effect.TURBULENCE, Effect.COEFFICIENT, Effect.BURN}


@dataclass(frozen=True, eq=False)
class Record:
    path: Path
    points: Array  # as measured, every DT_S
    sigma: Array  # of the noise left on the rigid states of `points`
    truth: CubicSpline  # the columns named as true states, by time; in most files they are the measurements
    assumed_fuel: float | None  # for a file that does not say


def load(paths: Sequence[Path], fuel: float) -> list[Record]:
    """`fuel` is for files that have no such column; a run folder knows its own."""
    records, seconds = [], 0.0
    for path in paths:
        columns = (
            _run_columns(path)
            if path.is_dir()
            else open_source(path, _REQUIRED).read((*_REQUIRED, *_OPTIONAL), 10**8)
        )
        if missing := [
            name for name in _REQUIRED if name not in columns and f"measured_{name}" not in columns
        ]:
            raise InputError(f"{path}: missing columns: {', '.join(missing)}")
        assumed_fuel = None if "fuel" in columns else fuel
        columns.setdefault("fuel", np.full(len(columns["time_s"]), fuel))
        step_s = _check(path, columns)
        if (seconds := seconds + step_s * len(columns["time_s"])) > LONGEST_S:
            raise InputError(f"{path}: the records add up to more than the limit of {LONGEST_S} s")
        records.append(_resampled(path, columns, step_s, assumed_fuel))
    return records


_REQUIRED = ("time_s", *STATES, *INPUTS)
_OPTIONAL = (*MEASURED, "fuel", "valid")


def _run_columns(folder: Path) -> dict[str, Array]:
    record = open_record(folder)
    run, plan = record.columns, record.plan()
    if unmodelled := {event.effect for event in plan.events.vehicle} & UNMODELLED:
        raise InputError(
            f"{folder}: its faults change the vehicle or the air ({min(unmodelled).name.lower()})"
        )
    regular = run["tick"] % plan.scenario.record.every == 0
    columns = {name: run[name][regular].astype(float) for name in (*_REQUIRED, *_OPTIONAL) if name in run}
    return columns | {"fuel": np.full(regular.sum(), plan.scenario.fuel)}


def _check(path: Path, columns: dict[str, Array]) -> float:
    """The time from one row to the next."""
    time_s = columns["time_s"]

    def refuse(bad: NDArray[np.bool_], cause: str) -> None:
        if bad.any():
            row = int(bad.argmax())
            raise InputError(f"{path}: data row {row + 1}, at {time_s[row]:g} s: {cause}")

    for name, values in columns.items():
        refuse(~np.isfinite(values), f"{name} is empty or not finite")
        low, high = PLAUSIBLE.get(name.removeprefix("measured_"), (0, 1) if name == "fuel" else (-1e9, 1e9))
        refuse((values < low) | (values > high), f"{name} is outside [{low:g}, {high:g}]; check its units")
    if "valid" in columns:
        refuse(columns["valid"] != 2 ** len(STATES) - 1, "a sensor had dropped out")
    if len(time_s) < 2 or np.ptp(time_s) < SHORTEST_S:
        raise InputError(f"{path}: a record must cover at least {SHORTEST_S} s")
    steps = np.diff(time_s)
    refuse(steps <= 0, "time_s does not rise after this row")
    step_s = float(np.median(steps))
    gap = f"a gap or uneven step follows, where rows are {step_s:g} s apart; split the record there"
    refuse(np.abs(steps / step_s - 1) > 0.25, gap)
    if step_s > 1.01 / LOWEST_RATE_HZ:
        raise InputError(
            f"{path}: rows come at {1 / step_s:g} Hz, and {LOWEST_RATE_HZ} Hz is the least; is time_s in s?"
        )
    for name, values in columns.items():
        rest = median_filter(values, 5, mode="mirror")
        if span := np.ptp(rest):
            refuse(np.abs(values - rest) > SPIKE * span, f"{name} has a spike; split the record there")
    return step_s


def _resampled(path: Path, columns: dict[str, Array], step_s: float, assumed_fuel: float | None) -> Record:
    def stacked(*prefixes: str) -> Array:
        names = (next(prefix + name for prefix in prefixes if prefix + name in columns) for name in SIGNALS)
        return np.column_stack([columns[name] for name in names])

    time_s, measured = columns["time_s"] - columns["time_s"][0], stacked("measured_", "")
    # Third differences of white noise have 20 times its variance, and hold next to nothing of the motion.
    sigma = np.diff(measured[:, :RIGID], 3, axis=0).std(0) / np.sqrt(20)
    # Averaging states and inputs alike keeps the equations between them, and every sample's worth.
    width = max(1, round(DT_S / step_s))
    blocks = np.column_stack([time_s, measured])[: len(time_s) // width * width]
    means = blocks.reshape(-1, width, blocks.shape[1]).mean(1)
    points = CubicSpline(means[:, 0], means[:, 1:])(np.arange(means[0, 0], means[-1, 0], DT_S))
    sigma = np.maximum(sigma * np.sqrt(step_s / DT_S), NOISE_FLOOR)
    return Record(path, points, sigma, CubicSpline(time_s, stacked("", "measured_")), assumed_fuel)
