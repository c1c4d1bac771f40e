"""Private temporary folders that are cleaned up even if their process is killed.

Each is locked while its process lives. The next sweep removes any that is not locked.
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
ROOM_FOR_NAMES = 40  # bytes of a socket's path that are reserved for the names below TMPDIR


@contextmanager
def folder(*, for_socket: bool = False) -> Iterator[Path]:
    """Yield a new folder under TMPDIR, or under /tmp if it is `for_socket` and TMPDIR is too long."""
    sweep()
    place = Path(tempfile.gettempdir()).absolute()
    if for_socket and len(bytes(place)) + ROOM_FOR_NAMES > MAX_IPC_PATH:
        place = SHORT_PLACE
    # Lock the folder before giving it the name that sweeps look for.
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
    """Remove this user's folders whose processes have died."""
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
