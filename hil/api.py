"""The Python API, described in docs/api.md. Bad input raises `hil.InputError`."""

from collections.abc import Callable, Collection, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from fcs.errors import InputError
from fcs.link.handshake import Mode
from hil.campaign import runner
from hil.campaign.folder import Campaign, open_campaign
from hil.design import tuning
from hil.design.state_space import named
from hil.design.tuning import Tuning
from hil.flying import modes, rerun
from hil.flying.prepare import Setup, prepare
from hil.flying.rerun import Replay
from hil.flying.starters import Starter
from hil.results.run import Run, open_run
from hil.target.choice import choose_starter
from plant_server.record.events import Notice
from plant_server.scenario.overrides import given
from plant_server.vehicle import trim as trimming
from plant_server.vehicle.trim import Linear, Trim

if TYPE_CHECKING:
    from hil.identification.job import Identified

__all__ = [
    "Campaign",
    "InputError",
    "Replay",
    "Run",
    "Tuning",
    "identify",
    "linearize",
    "open_campaign",
    "open_run",
    "replay",
    "run",
    "run_campaign",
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
    law: str | None = None,
    out: File | None = None,
    overrides: Overrides = None,
    target: str | None = None,
    on_event: Callable[[dict[str, Any]], object] = lambda event: None,
) -> Run:
    """Fly a scenario file, by default the paper's manoeuvre. Only with `out` is a run folder left."""
    changes = {**(overrides or {}), **given({"duration_s": duration_s, "rate_hz": rate_hz})}
    starter = choose_starter(target)
    setup = _setup(scenario, changes, law, starter)

    def observer(notice: Notice) -> None:
        on_event(msgspec.to_builtins(notice))

    flown, interrupted = modes.fly(setup, mode, _path(out), observer, keep=out is not None, starter=starter)
    if interrupted:
        raise KeyboardInterrupt
    return Run(flown)


def run_campaign(
    scenario: File | None = None,
    *,
    runs: int,
    out: File,
    duration_s: float | None = None,
    law: str | None = None,
    overrides: Overrides = None,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Campaign:
    """Fly `runs` dispersed cases into the folder `out`, or resume there."""
    plan = _setup(scenario, {**(overrides or {}), **given({"duration_s": duration_s})}, law).plan
    flown = runner.run(plan, runs, Path(out), workers, scheduler)
    if not flown.summary["complete"]:
        raise KeyboardInterrupt
    return flown


def trim(scenario: File | None = None, *, overrides: Overrides = None) -> Trim:
    """The 11 states and (phi, elevator_rad) of level flight at the scenario's start."""
    return _setup(scenario, overrides).plan.trim


def linearize(scenario: File | None = None, *, overrides: Overrides = None) -> Linear:
    """A and B at that trim, without actuators."""
    plan = _setup(scenario, overrides).plan
    return trimming.linearize(plan.vehicle, plan.scenario.fuel, plan.trim)


def state_space(scenario: File | None = None, *, overrides: Overrides = None) -> Any:
    """The same model as a python-control `StateSpace`, with the signals' names."""
    return named(linearize(scenario, overrides=overrides))


def tune(
    scenario: File | None = None, *, overrides: Overrides = None, out: File | None = None, force: bool = False
) -> Tuning:
    """Find the settings of `dnn` for the scenario's vehicle, and check them in flight."""
    plan = _setup(scenario, overrides).plan
    if out is not None:
        tuning.check_out(Path(out), plan.scenario, force=force)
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
    force: bool = False,
) -> "Identified":
    """Learn a vehicle from flight records, and write it to `out` with a report beside it."""
    from hil.identification import job  # SciPy is slow to import

    held_out, files = list(map(Path, test)), {name: Path(file) for name, file in (tables or {}).items()}
    options = job.Options(held_out, _path(vehicle), _path(extend), files, freeze, _path(truth), fuel, seed)
    return job.identify(list(map(Path, records)), Path(out), options, force=force)


def replay(folder: File, *, tolerance: float | None = None) -> Replay:
    """Fly a run folder again. By default it must match bit for bit on the build and CPU that made it."""
    return rerun.replay(Path(folder), tolerance)


def _setup(
    scenario: File | None, overrides: Overrides, law: str | None = None, starter: Starter | None = None
) -> Setup:
    return prepare(
        _path(scenario),
        msgspec.to_builtins(dict(overrides or {}), enc_hook=_plain),
        law,
        starter.defaults if starter else None,
    )


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)
