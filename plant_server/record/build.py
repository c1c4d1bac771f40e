"""What a bit-exact replay depends on."""

import hashlib
import platform
from functools import cache
from pathlib import Path

import fcs
import plant_server
from fcs.realtime import machine


def build() -> dict[str, str]:
    return {
        "release": fcs.__version__,
        "code": _code(),
        "cpu": machine.cpu_model(),
        "libc": " ".join(platform.libc_ver()),
    }


@cache
def _code() -> str:
    """Hash the code that flies. Unlike the version number, this changes whenever the numerics could."""
    digest = hashlib.sha256()
    for package in (fcs, plant_server):
        folder = Path(package.__path__[0])
        for path in sorted([*folder.rglob("*.py"), *folder.rglob("*.so")]):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]
