"""Child processes that cannot outlive us: each stops when its standard input closes."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

EXIT_GRACE_S = 6.0

Child = subprocess.Popen[bytes]


def python_module(module: str, *arguments: object) -> list[str]:
    # -P: a folder named fcs in the working directory must not stand in for the installed package.
    return [sys.executable, "-P", "-m", module, *map(str, arguments), "--supervised"]


@contextmanager
def supervised(command: Sequence[str], stdout: int | None = None) -> Iterator[Child]:
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),  # a user's law imports there as it does here
        "OPENBLAS_NUM_THREADS": "1",  # idle BLAS threads would spin on the cores that the loop needs
    }
    # In a session of its own, a child does not get Ctrl-C: we stop the plant first, then the controller.
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=stdout, bufsize=0, env=environment, start_new_session=True
    ) as child:
        try:
            yield child
        finally:
            ask_to_stop(child)
            try:
                child.wait(EXIT_GRACE_S)
            except subprocess.TimeoutExpired:
                child.kill()


def ask_to_stop(child: Child) -> None:
    if child.stdin:
        child.stdin.close()


def ending(status: int) -> str:
    return (
        signal.Signals(-status).name if -status in signal.Signals.__members__.values() else f"status {status}"
    )
