"""hil init, config and keys."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hil.commands import options
from hil.files import write_settings


def init(
    file: Annotated[Path, Argument(metavar="FILE")],
    vehicle: Annotated[bool, Option("--vehicle", help="Write the default vehicle instead.")] = False,
    force: options.Force = False,
) -> None:
    """Write a commented scenario to start from."""
    from plant_server.vehicle.spec import DEFAULT_VEHICLE

    template = DEFAULT_VEHICLE if vehicle else Path(__file__).with_name("scenario.toml")
    write_settings(file, template.read_text(encoding="utf-8"), force=force)
    print(f"wrote {file}")


def config(
    out: Annotated[Path, Option(metavar="FILE")],
    scenario: options.Scenario = None,
    law: options.Law = None,
    assignments: options.Assignments = None,
    force: options.Force = False,
) -> None:
    """Write the controller's settings, for fcs --config."""
    from hil.flying.prepare import prepare_controller
    from plant_server.scenario import overrides

    write_settings(
        out, prepare_controller(scenario, overrides.parse(assignments or []), law).config_text(), force=force
    )
    print(f"wrote {out}")


def keys(
    folder: Annotated[Path, Argument(metavar="[DIR]")] = Path("keys"),
    name: Annotated[str, Option(help="Of the controller to allow.")] = "controller",
) -> None:
    """Make CURVE keys for a plant and a controller, or allow one more controller."""
    from fcs.link import keys as key_folder

    key_folder.create(folder, name)
    secret, public = key_folder.secret_path(folder, name), key_folder.plant_public_path(folder)
    print(f"the plant keeps {folder}; the controller needs {secret} and {public}")
