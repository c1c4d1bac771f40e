"""An FMU's zip file: bounded in size, and unpacked only inside its folder."""

import hashlib
import io
import os
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from fcs.errors import InputError
from fcs.laws.own import library

MAX_UNPACKED_BYTES = 512 * 2**20
MAX_DESCRIPTION_BYTES = 32 * 2**20
MAX_FILES = 20_000
DESCRIPTION = "modelDescription.xml"


class Archive:
    def __init__(self, path: Path) -> None:
        self.path, self.data = path, library.read(path)
        with self._reading():
            self._zip = zipfile.ZipFile(io.BytesIO(self.data))
        members = self._zip.infolist()
        # zipfile never reads more of a member than its stated size.
        if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise InputError(
                f"{path}: it unpacks to over {MAX_FILES:,} files or {MAX_UNPACKED_BYTES // 2**20} MiB"
            )
        for member in members:
            name = PurePosixPath(member.filename)
            if name.is_absolute() or ".." in name.parts or stat.S_ISLNK(member.external_attr >> 16):
                raise InputError(f"{path}: {member.filename!r} is a link, or would lie outside its folder")
        self.names = {member.filename for member in members}

    def description(self) -> bytes:
        if DESCRIPTION not in self.names or self._zip.getinfo(DESCRIPTION).file_size > MAX_DESCRIPTION_BYTES:
            raise InputError(
                f"{self.path}: an FMU needs a {DESCRIPTION}, of up to {MAX_DESCRIPTION_BYTES // 2**20} MiB"
            )
        return self.read(DESCRIPTION)

    def read(self, name: str) -> bytes:
        with self._reading():
            return self._zip.read(name)

    def unpack(self, folder: Path, *prefixes: str) -> None:
        with self._reading():
            self._zip.extractall(folder, [name for name in self.names if name.startswith(prefixes)])

    def compiled(self, architecture: str) -> Path:
        """Return the path at which `hil` caches the binary compiled from this FMU's sources."""
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return cache / "fahv-hil" / f"{hashlib.sha256(self.data).hexdigest()}-{architecture}.so"

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            RuntimeError,
            NotADirectoryError,
            FileExistsError,
        ) as error:
            raise InputError(f"{self.path}: not a whole FMU: {error}") from None
