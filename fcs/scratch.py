"""Private temporary folders that do not outlast a killed process for long.

Each is locked while its maker lives. One that is not locked is removed by the next sweep.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fcs.link.endpoints import MAX_IPC_PATH

PREFIX = "fahv-hil-scratch-"
SHORT_PLACE = Path("/tmp")
ROOM_FOR_NAMES = 40  # bytes of a socket's path that follow the temporary folder's


@contextmanager
def folder(*, for_socket: bool = False) -> Iterator[Path]:
    """Under TMPDIR, unless that is too long a path `for_socket`."""
    sweep()
    place = Path(tempfile.gettempdir()).absolute()
    if for_socket and len(bytes(place)) + ROOM_FOR_NAMES > MAX_IPC_PATH:
        place = SHORT_PLACE
    # It gets the name that sweeps look for only once it is locked.
    path = Path(tempfile.mkdtemp(prefix=".", dir=place))
    lock = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        path = path.rename(place / (PREFIX + path.name[1:]))
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)
        os.close(lock)


def sweep() -> None:
    """Remove this user's folders whose makers have died."""
    for place in {Path(tempfile.gettempdir()), SHORT_PLACE}:
        for path in place.glob(f"{PREFIX}*"):
            with suppress(OSError):
                lock = os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
                try:
                    if os.fstat(lock).st_uid == os.geteuid():
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        shutil.rmtree(path)
                finally:
                    os.close(lock)
