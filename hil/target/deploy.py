"""Installs a bundle on a target, or rolls it back. The work is done there, by payload/install.py."""

import tarfile
from pathlib import Path

from fcs.errors import InputError
from hil.target.ssh import CURRENT, Target, unpacking, when_deployed


def platform_of(target: Target) -> tuple[str, str]:
    """Return the target's processor architecture and Python version."""
    script = (
        'import platform, sys; print(platform.machine(), "%d.%d" % sys.version_info[:2], sys.maxsize > 2**32)'
    )
    arch, python, is_64_bit = target.ask(f"python3 -c '{script}'").split()
    if is_64_bit != "True" or tuple(map(int, python.split("."))) < (3, 11):
        raise InputError(f"{target.address}: needs a 64-bit Python from 3.11 on, and has {python} on {arch}")
    return arch, python


def install(target: Target, bundle: Path) -> str:
    try:
        with tarfile.open(bundle, "r:gz") as archive:
            archive.getmember("install.py")
    except (tarfile.TarError, EOFError, KeyError):
        raise InputError(f"{bundle}: not a whole bundle; make one with hil bundle") from None
    data = bundle.read_bytes()
    return target.run(unpacking(len(data), 'python3 "$d"/install.py install'), data)


def roll_back(target: Target) -> str:
    return target.run(when_deployed(f"python3 {CURRENT}/install.py rollback"))
