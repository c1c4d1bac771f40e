"""hil init, config and keys."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fcs.errors import InputError
from hil.commands import options
from hil.files import refuse_existing, write_settings, write_text
from hil.pasting import as_argument


class Language(StrEnum):
    python = "python"
    c = "c"


def init(
    file: Annotated[Path, Argument(metavar="FILE|DIR", help="The file to write, or with --law the folder.")],
    vehicle: Annotated[bool, Option("--vehicle", help="Write the default vehicle instead.")] = False,
    law: Annotated[Language | None, Option(help="Write a law into the folder DIR instead.")] = None,
    force: options.Force = False,
) -> None:
    """Write a commented scenario, vehicle or law to start from."""
    if law and vehicle:
        raise InputError("give only one of --law and --vehicle")
    if law:
        _init_law(law, file, force=force)
        return
    from plant_server.vehicle.spec import DEFAULT_VEHICLE

    template = DEFAULT_VEHICLE if vehicle else Path(__file__).with_name("scenario.toml")
    write_settings(file, template.read_text(encoding="utf-8"), force=force)
    print(f"wrote {file}")


def _init_law(language: Language, folder: Path, *, force: bool) -> None:
    from fcs.laws.own.c import HEADER

    templates = [
        path for path in (Path(__file__).parent / "templates" / language).iterdir() if path.is_file()
    ]
    templates += [HEADER] if language == Language.c else []
    for template in templates:
        refuse_existing(folder / template.name, force=force)
    for template in sorted(templates):
        write_text(folder / template.name, template.read_text(encoding="utf-8"))
        print(f"wrote {folder / template.name}")
    place = shlex.quote(as_argument(folder))
    if language == Language.c:
        print(f"to fly it: make -C {place} && hil run --mode inprocess --law {place}/liblaw.so")
    else:
        go_there = "" if place == "." else f"cd {place} && "
        print(f"to fly it: {go_there}hil run --mode inprocess --law law:Law")


def config(
    out: Annotated[Path, Option(metavar="FILE", help="The settings file to write.")],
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
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder that holds the keys.")] = Path("keys"),
    name: Annotated[str, Option(help="The name of the controller to make a key for.")] = "controller",
) -> None:
    """Make CURVE keys for a plant and a controller, or add a key for one more controller."""
    from fcs.link import keys as key_folder

    key_folder.create(folder, name)
    secret, public = key_folder.secret_path(folder, name), key_folder.plant_public_path(folder)
    print(f"the plant keeps {folder}; the controller needs {secret} and {public}")
