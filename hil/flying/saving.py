"""Writes a scenario that the bench has made, for the user to fly and edit."""

import os
from pathlib import Path

import tomli_w
from msgspec.structs import replace

from fcs.errors import InputError
from fcs.tables import to_plain
from hil.files import write_settings
from plant_server.record.reading import Record
from plant_server.record.run_folder import VEHICLE
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import DEFAULT_VEHICLE, PACKAGED, load_vehicle


def check_out(path: Path, scenario: Scenario, *, force: bool) -> None:
    """Before any work, refuse a path that cannot be written or that would overwrite a user's file."""
    if scenario.vehicle and path.exists() and path.samefile(PACKAGED.get(scenario.vehicle, scenario.vehicle)):
        raise InputError(f"{path}: this is the vehicle's file; choose another name")
    if path.exists() and not (force and path.is_file()):
        write_settings(path, "", force=False)  # refuses, and says why


def write_scenario(path: Path, scenario: Scenario, *, force: bool) -> None:
    """Write the scenario, with its vehicle file named relative to `path`."""
    check_out(path, scenario, force=force)
    if scenario.vehicle and scenario.vehicle not in PACKAGED:
        vehicle = os.path.relpath(Path(scenario.vehicle).resolve(), path.parent.resolve())
        scenario = replace(scenario, vehicle=vehicle)
    write_settings(path, tomli_w.dumps(to_plain(scenario)), force=force)


def write_flown(path: Path, record: Record, *, force: bool) -> None:
    """Write a run's scenario so that it does not depend on the run folder.

    Any vehicle other than the default is written beside it.
    """
    plan, vehicle = record.plan(), path.with_name(f"{path.stem}-vehicle.toml")
    check_outside(path, record.folder)
    scenario = replace(plan.scenario, vehicle=None)
    check_out(path, scenario, force=force)
    if plan.vehicle != load_vehicle(DEFAULT_VEHICLE):
        write_settings(vehicle, record.plan_texts()[VEHICLE], force=force)
        scenario = replace(scenario, vehicle=str(vehicle))
    write_scenario(path, scenario, force=force)


def check_outside(path: Path, folder: Path | None) -> None:
    if folder and path.exists() and any(map(path.samefile, folder.iterdir())):
        raise InputError(f"{path}: it is part of the run's record; choose another name")
