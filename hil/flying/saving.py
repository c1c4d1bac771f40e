"""Writes a scenario that the bench has made, for the user to fly and edit."""

import os
from pathlib import Path

import tomli_w
from msgspec.structs import replace

from fcs.errors import InputError
from fcs.tables import to_plain
from hil.files import write_settings
from plant_server.scenario.spec import Scenario


def check_out(path: Path, scenario: Scenario, *, force: bool) -> None:
    """What would make the writing fail, or cost the user a file, is known before any work."""
    if scenario.vehicle and path.exists() and path.samefile(scenario.vehicle):
        raise InputError(f"{path}: this is the vehicle's file; choose another name")
    if path.exists() and not (force and path.is_file()):
        write_settings(path, "", force=False)  # refuses, and says why


def write_scenario(path: Path, scenario: Scenario, *, force: bool) -> None:
    """Its vehicle is named relative to `path`."""
    check_out(path, scenario, force=force)
    if scenario.vehicle:
        vehicle = os.path.relpath(Path(scenario.vehicle).resolve(), path.parent.resolve())
        scenario = replace(scenario, vehicle=vehicle)
    write_settings(path, tomli_w.dumps(to_plain(scenario)), force=force)
