"""Flies a prepared scenario in the mode asked for."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

from fcs import scratch
from fcs.errors import InputError
from fcs.link.handshake import Mode
from hil.flying import inprocess, launch
from hil.flying.laws import AnyLaw, asked
from hil.flying.prepare import Setup, check_law, prepare
from hil.flying.starters import Local, Starter
from plant_server.flight.requests import Controls
from plant_server.record import run_folder
from plant_server.record.events import Observer
from plant_server.record.reading import Record
from plant_server.scenario import checks, usage


def prepare_flight(
    scenario: Path | None, overrides: Mapping[str, Any], law: AnyLaw | None, mode: Mode, starter: Starter
) -> Setup:
    if mode not in get_args(Mode):
        raise InputError(f"mode: {mode!r} is not one of {', '.join(get_args(Mode))}")
    if mode == "inprocess" and not isinstance(starter, Local):
        raise InputError("mode: inprocess has no link for another controller; use lockstep or realtime")
    wanted, unused = asked(law), {**usage.BY_MODE[mode], **starter.unused}
    if wanted.unnamed and mode != "inprocess":
        raise InputError(
            f"law: another process cannot import {wanted.name}; put it in a module, or fly inprocess"
        )
    setup = prepare(
        scenario, overrides, law, starter.defaults, unused, starter.find if not wanted.unnamed else None
    )
    if starter.flies(setup.controller):
        check_law(setup)
    checks.check_mode(setup.plan.scenario, mode, setup.plan.source)
    return setup


def fly(
    setup: Setup,
    mode: Mode,
    out: Path | None,
    observer: Observer,
    *,
    keep: bool,
    starter: Starter,
    controls: Controls | None = None,
) -> tuple[Record, bool]:
    """Return the record, and whether a signal interrupted the flight.

    With `keep` and no `out`, the run folder is made under ./runs.
    """
    if keep:
        run_folder.check_folder(setup.plan, out)
    if mode == "inprocess":
        return inprocess.fly(inprocess.InProcess(setup), out, observer, controls, keep=keep)
    if keep:
        return launch.fly(setup, mode, out, observer, starter, controls)
    with scratch.folder() as temporary:
        run, interrupted = fly(
            setup, mode, temporary, observer, keep=True, starter=starter, controls=controls
        )
        flown = run.plan() if controls else setup.plan
    return dataclasses.replace(run, origin=flown), interrupted  # the memory map outlives the deleted file
