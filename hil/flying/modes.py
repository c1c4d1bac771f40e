"""Flies a prepared scenario in the mode asked for."""

import dataclasses
import tempfile
from pathlib import Path
from typing import get_args

from fcs.errors import InputError
from fcs.link.handshake import Mode
from hil.flying import inprocess, launch
from hil.flying.prepare import Setup
from hil.flying.starters import Local, Starter
from plant_server.record import run_folder
from plant_server.record.events import Observer
from plant_server.record.reading import Record


def fly(
    setup: Setup,
    mode: Mode,
    out: Path | None,
    observer: Observer,
    *,
    keep: bool,
    starter: Starter,
) -> tuple[Record, bool]:
    """The run, and whether a signal cut it short. To `keep` it without `out` makes a folder in ./runs."""
    if mode not in get_args(Mode):
        raise InputError(f"mode: {mode!r} is not one of {', '.join(get_args(Mode))}")
    if mode == "inprocess" and not isinstance(starter, Local):
        raise InputError("mode: inprocess has no link for another controller; use lockstep or realtime")
    if keep:
        run_folder.check_folder(setup.plan, out)
    if mode == "inprocess":
        return inprocess.fly(setup, out, observer, keep=keep)
    if keep:
        return launch.fly(setup, mode, out, observer, starter)
    with tempfile.TemporaryDirectory(prefix="hil-") as scratch:
        run, interrupted = fly(setup, mode, Path(scratch), observer, keep=True, starter=starter)
    return dataclasses.replace(run, origin=setup.plan), interrupted  # mapped rows outlive their file
