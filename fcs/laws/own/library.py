"""Loads a private copy of a shared library, so that sessions do not share its globals."""

import ctypes
import platform
import secrets
from pathlib import Path

from fcs.errors import InputError
from fcs.laws.spec import NotHereError

MAX_BYTES = 512 * 2**20
MACHINES = {62: "x86_64", 183: "aarch64"}  # by ELF's e_machine


def read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES or not path.is_file():
            raise InputError(f"{path}: expected a file of up to {MAX_BYTES // 2**20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise NotHereError(f"{path}: {error.strerror}") from None


def architecture(image: bytes, name: object) -> str:
    if image[:4] != b"\x7fELF" or len(image) < 64:
        raise InputError(f"{name}: not a shared library for Linux")
    machine = int.from_bytes(image[18:20], "little")
    return MACHINES.get(machine, f"ELF machine {machine}") + ("" if image[4] == 2 else ", 32 bits")


class Library:
    def __init__(self, image: bytes, name: object, folder: Path) -> None:
        """Load `image` from a temporary file in `folder`, which becomes the library's `$ORIGIN`."""
        if (built_for := architecture(image, name)) != platform.machine():
            raise NotHereError(
                f"{name}: it is built for {built_for}, and this machine is {platform.machine()}"
            )
        # The name is unique, because the loader would reuse a library that it has loaded by that name.
        copy = folder / f"{secrets.token_hex(8)}.so"
        copy.write_bytes(image)
        try:
            self._loaded: ctypes.CDLL | None = ctypes.CDLL(str(copy))
        except OSError as error:
            raise InputError(f"{name}: cannot be loaded: {str(error).removeprefix(f'{copy}: ')}") from None
        finally:
            copy.unlink()

    def address(self, symbol: str) -> int:
        """Return the address of `symbol`, or 0 if the library does not define it."""
        return ctypes.cast(getattr(self._loaded, symbol, 0), ctypes.c_void_p).value or 0

    def close(self) -> None:
        if self._loaded:
            ctypes.CDLL(None).dlclose(ctypes.c_void_p(self._loaded._handle))
            self._loaded = None
