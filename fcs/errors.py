"""Errors that the user can fix, and the exit statuses of every command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

PASSED, FAILED, BAD_INPUT = 0, 1, 2


class InputError(ValueError):
    """Bad input or set-up. The message names the file, key and cause."""


@contextmanager
def exit_on_bad_input(program: str) -> Iterator[None]:
    """Report an error that the user can fix in one line, and exit with status 2."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"{program}: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
