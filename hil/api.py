"""The Python API, described in docs/api.md. Bad input raises `hil.InputError`."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from fcs.errors import InputError
from fcs.link.handshake import EXTERNAL, Mode
from hil.campaign import monte_carlo, sweep
from hil.campaign.results import Campaign, Sweep, open_campaign, open_sweep
from hil.campaign.workers import PoolOptions
from hil.design import measuring, tuning
from hil.design.measuring import Measurement
from hil.design.state_space import model
from hil.design.tuning import Tuning
from hil.flying import branching, modes, rerun
from hil.flying.laws import AnyLaw, asked
from hil.flying.prepare import prepare
from hil.flying.rerun import Replay
from hil.flying.saving import check_out
from hil.flying.starters import NoController
from hil.live.flight import Flight
from hil.results.run import Run, open_run
from hil.target.choice import choose_starter
from plant_server.record.events import Notice, Observer
from plant_server.scenario.overrides import given, plain
from plant_server.vehicle import trim as trimming
from plant_server.vehicle.trim import Linear, Trim

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from hil.identification.job import Identified

__all__ = [
    "Campaign",
    "Flight",
    "InputError",
    "Measurement",
    "Replay",
    "Run",
    "Sweep",
    "Tuning",
    "identify",
    "linearize",
    "margins",
    "open_campaign",
    "open_run",
    "open_sweep",
    "plot",
    "replay",
    "run",
    "run_campaign",
    "run_sweep",
    "start",
    "state_space",
    "trim",
    "tune",
]

File = str | PathLike[str]
Overrides = Mapping[str, Any] | None


def run(
    scenario: File | None = None,
    *,
    mode: Mode = "realtime",
    duration_s: float | None = None,
    rate_hz: float | None = None,
    law: AnyLaw | None = None,
    out: File | None = None,
    overrides: Overrides = None,
    target: str | None = None,
    on_event: Callable[[dict[str, Any]], object] = lambda event: None,
    from_run: File | None = None,
    at_s: float | None = None,
) -> Run:
    """Fly a scenario file, by default the paper's manoeuvre. A run folder is written only with `out`."""
    starter, changes = choose_starter(target), _changes(overrides, duration_s, rate_hz)
    setup = branching.prepare(_path(from_run), at_s, _path(scenario), changes, law, mode, starter)
    observer, keep = _observer(on_event), out is not None
    flown, interrupted = modes.fly(setup, mode, _path(out), observer, keep=keep, starter=starter)
    if interrupted:
        raise KeyboardInterrupt
    return Run(flown)


def start(
    scenario: File | None = None,
    *,
    mode: Mode = "realtime",
    duration_s: float | None = None,
    rate_hz: float | None = None,
    law: AnyLaw | None = None,
    out: File | None = None,
    overrides: Overrides = None,
    target: str | None = None,
    on_event: Callable[[dict[str, Any]], object] = lambda event: None,
    from_run: File | None = None,
    at_s: float | None = None,
    paused: bool = False,
) -> Flight:
    """Like `run`, but return the flight in progress. With `law="external"`, you send the commands."""
    starter, changes = choose_starter(target), _changes(overrides, duration_s, rate_hz)
    if law == EXTERNAL:
        if mode != "inprocess" or target or from_run or paused:
            raise InputError(
                f'law: "{EXTERNAL}" needs mode="inprocess", and takes no target, from_run or paused'
            )
        starter = NoController()
    setup = branching.prepare(_path(from_run), at_s, _path(scenario), changes, law, mode, starter)
    folder = None if out is None else Path(out).absolute()  # a notebook may change its directory in flight
    return Flight(
        setup, mode, folder, _observer(on_event), starter, keep=out is not None, paused=paused
    ).begin()


def run_campaign(
    scenario: File | None = None,
    *,
    runs: int,
    out: File,
    duration_s: float | None = None,
    rate_hz: float | None = None,
    law: AnyLaw | None = None,
    overrides: Overrides = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Campaign:
    """Fly `runs` dispersed cases into the folder `out`. An unfinished campaign there is resumed."""
    setup = monte_carlo.nominal(_path(scenario), _changes(overrides, duration_s, rate_hz), law)
    flown = monte_carlo.fly(
        setup, runs, Path(out), PoolOptions(workers, scheduler, say=_warn), asked(law).unnamed
    )
    if not flown.complete:
        raise KeyboardInterrupt
    return flown


def run_sweep(
    scenario: File | None = None,
    *,
    out: File,
    vary: Mapping[str, Iterable[Any]] | None = None,
    find: Mapping[str, tuple[float, float]] | None = None,
    resolution: float | None = None,
    duration_s: float | None = None,
    rate_hz: float | None = None,
    law: AnyLaw | None = None,
    overrides: Overrides = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Sweep:
    """Fly every combination in `vary`, or `find` the limit between a key's passing and failing values."""
    base = sweep.Base(_path(scenario), _changes(overrides, duration_s, rate_hz), asked(law))
    pool_options = PoolOptions(workers, scheduler, say=_warn)
    flown = sweep.fly(base, _changes(vary), _changes(find), resolution, Path(out), pool_options)
    if not flown.complete:
        raise KeyboardInterrupt
    return flown


def trim(scenario: File | None = None, *, overrides: Overrides = None) -> Trim:
    """Return the 11 states and the inputs (phi, elevator_rad) of level flight at the scenario's start."""
    return prepare(_path(scenario), _changes(overrides)).plan.trim


def linearize(scenario: File | None = None, *, overrides: Overrides = None) -> Linear:
    """Return the matrices A and B of the linear model at the scenario's trim, without actuators."""
    plan = prepare(_path(scenario), _changes(overrides)).plan
    return trimming.linearize(plan.vehicle, plan.scenario.fuel, plan.trim)


def state_space(
    scenario: File | None = None, *, overrides: Overrides = None, actuators: bool = False, delay: bool = False
) -> Any:
    """Return the linear model at trim as a python-control `StateSpace`, with named signals."""
    return model(prepare(_path(scenario), _changes(overrides)).plan, actuators=actuators, delay=delay)


def margins(
    scenario: File | None = None,
    *,
    law: AnyLaw | None = None,
    rate_hz: float | None = None,
    overrides: Overrides = None,
    mode: Mode | None = None,
    target: str | None = None,
    amplitude: float = 1.0,
    period_s: float = measuring.PERIOD_S,
) -> Measurement:
    """Measure the margins of any law in closed-loop flight."""
    changes, test = _changes(overrides, None, rate_hz), measuring.Test(amplitude, period_s)
    flown_in: Mode = mode or ("lockstep" if target else "inprocess")
    return measuring.measure(
        _path(scenario), changes, law, flown_in, choose_starter(target), test, lambda notice: None
    )


def tune(
    scenario: File | None = None,
    *,
    law: str | None = None,
    overrides: Overrides = None,
    out: File | None = None,
    force: bool = False,
) -> Tuning:
    """Find the settings of `dnn` or `dnn-kalman` for the scenario's vehicle, and check them in flight."""
    plan = prepare(_path(scenario), _changes(overrides), law).plan
    if out is not None:
        check_out(Path(out), plan.scenario, force=force)
    tuned = tuning.tune(plan)
    if out is not None:
        tuned.write(out, force=force)
    return tuned


def identify(
    records: Iterable[File],
    *,
    out: File,
    test: Iterable[File] = (),
    vehicle: File | None = None,
    extend: File | None = None,
    tables: Mapping[str, File] | None = None,
    freeze: Collection[str] = (),
    truth: File | None = None,
    fuel: float | None = None,
    seed: int = 0,
    columns: File | Mapping[str, Any] | None = None,
    force: bool = False,
) -> "Identified":
    """Learn a vehicle from flight records, and write it to `out` with a report beside it."""
    from hil.identification import job  # SciPy is slow to import

    held_out, files = list(map(Path, test)), {name: Path(file) for name, file in (tables or {}).items()}
    mapping = columns if isinstance(columns, Mapping) else _path(columns)
    options = job.Options(
        held_out, _path(vehicle), _path(extend), files, freeze, _path(truth), fuel, seed, mapping
    )
    return job.identify(list(map(Path, records)), Path(out), options, force=force)


def plot(
    runs: Run | File | Iterable[Run | File],
    signals: str | Iterable[str],
    *,
    from_s: float | None = None,
    to_s: float | None = None,
    width: str | float = "column",
    labels: Iterable[str] = (),
    out: File | None = None,
) -> "Figure":
    """Return a Matplotlib figure with one panel per signal. `width` is "column", "page" or millimetres."""
    from hil.results import plotting  # Matplotlib is slow to import

    listed = [runs] if isinstance(runs, Run | str | PathLike) else runs
    records = [(one if isinstance(one, Run) else open_run(one)).record for one in listed]
    return plotting.plot(records, _listed(signals), (from_s, to_s), width, _listed(labels), _path(out))


def replay(folder: File, *, tolerance: float | None = None, law: AnyLaw | None = None) -> Replay:
    """Fly a recorded run again, and compare the result with the record.

    By default they must match bit for bit on the build and CPU that made the record.
    """
    return rerun.replay(Path(folder), tolerance, law)


def _changes(
    overrides: Overrides, duration_s: float | None = None, rate_hz: float | None = None
) -> dict[str, Any]:
    changes = {**(overrides or {}), **given({"duration_s": duration_s, "rate_hz": rate_hz})}
    return dict(plain(changes))


def _observer(on_event: Callable[[dict[str, Any]], object]) -> Observer:
    def observer(notice: Notice) -> None:
        on_event(msgspec.to_builtins(notice))

    return observer


def _listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _warn(text: str) -> None:
    logging.getLogger("hil").warning(text)


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)
