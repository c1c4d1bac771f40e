"""hil bundle and deploy."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fcs.errors import InputError
from hil.commands import options

Keys = Annotated[
    Path, Option(metavar="DIR", help="The key folder from hil keys. Keys are made if it has none.")
]
KeyName = Annotated[str, Option(metavar="NAME", help="Which controller's key to take from the key folder.")]
Connect = Annotated[
    str | None,
    Option(
        metavar="ENDPOINT",
        help="The plant that the controller connects to when it runs as a service. "
        "Default: the deploying machine, port 5555.",
    ),
]
Include = Annotated[
    list[Path] | None, Option(metavar="PATH", help="Another module, package or file to pack. Repeatable.")
]
Require = Annotated[
    list[str] | None,
    Option(
        metavar="PACKAGE", help="A package that your Python law imports, such as numpy==2.3.1. Repeatable."
    ),
]


def bundle(
    scenario: options.Scenario = None,
    arch: Annotated[str, Option(help="The target's processor: aarch64 or x86_64.")] = "aarch64",
    python: Annotated[str, Option(help="The target's Python version.")] = "{}.{}".format(*sys.version_info),
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The bundle to write. Default: fcs-ARCH-pyVERSION.tar.gz.")
    ] = None,
    keys: Keys = Path("keys"),
    key_name: KeyName = "controller",
    connect: Connect = None,
    include: Include = None,
    require: Require = None,
    law: options.Law = None,
    assignments: options.Assignments = None,
) -> None:
    """Pack the controller, its settings and its keys for a target with no compiler and no network."""
    from hil.flying.prepare import prepare_controller
    from hil.target.bundle import Recipe, write
    from plant_server.scenario import overrides

    setup = prepare_controller(scenario, overrides.parse(assignments or []), law)
    out = out or Path(f"fcs-{arch}-py{python}.tar.gz")
    if not out.name.endswith((".tar.gz", ".tgz")):
        raise InputError(f"{out}: the name must end in .tar.gz")
    print(f"compiling for {arch} and Python {python}", file=sys.stderr)
    write(Recipe(setup, arch, python, keys, key_name, connect, include or (), require or ()), out)
    print(f"wrote {out} ({out.stat().st_size / 1e6:.1f} MB), which holds a secret key of {keys}")


def deploy(
    address: Annotated[str, Argument(metavar="USER@HOST", help="The target's ssh address.")],
    file: Annotated[
        Path | None,
        Argument(metavar="BUNDLE", help="A file from hil bundle. Default: build one now for this target."),
    ] = None,
    scenario: Annotated[
        Path | None, Option(metavar="FILE", help="Bundle the controller of this scenario.")
    ] = None,
    require: Require = None,
    rollback: Annotated[bool, Option("--rollback", help="Go back to the previous release.")] = False,
) -> None:
    """Install the controller on a target over ssh, check it there, and switch over to it."""
    from fcs import scratch
    from hil.target import deploy as deployment
    from hil.target.ssh import Target

    if bool(file) + bool(scenario or require) + rollback > 1:
        raise InputError("give only one of BUNDLE, --scenario with any --require, and --rollback")
    target = Target(address)
    if rollback:
        print(deployment.roll_back(target), end="")
        return
    with scratch.folder() as temporary:
        if not file:
            file = temporary / "bundle.tar.gz"
            bundle(scenario, *deployment.platform_of(target), out=file, require=require)
        print(deployment.install(target, file), end="")
