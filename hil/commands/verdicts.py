"""How `hil run`, `campaign` and `sweep` hand their verdict to a script or a CI server."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from pathlib import Path
from typing import NoReturn

from typer import Exit

from fcs.errors import FAILED, PASSED
from hil.results.junit import Test, clear, write
from plant_server.record import stored


class VerdictOutput:
    def __init__(self, stack: ExitStack, *, as_json: bool, junit: Path | None) -> None:
        """With `as_json`, all else that is printed until `finish` goes to standard error."""
        self._stack, self._as_json, self._junit = stack, as_json, junit
        if junit:
            clear(junit)
        if as_json:
            stack.enter_context(_printing_to_standard_error())

    def finish(self, suite: str, document: object, tests: list[Test], *, passed: bool) -> NoReturn:
        self._stack.close()
        if self._as_json:
            print(stored.text(document), end="")
        if self._junit:
            write(self._junit, suite, tests)
        raise Exit(PASSED if passed else FAILED)


@contextmanager
def _printing_to_standard_error() -> Iterator[None]:
    """Redirect the file descriptor too, since a user's law may print from C or from another process."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
