"""Commands that are printed for the user to paste."""

import shlex
from pathlib import Path


def as_argument(word: object) -> str:
    """A path that starts with a dash must not read as an option."""
    return f"./{word}" if isinstance(word, Path) and str(word).startswith("-") else str(word)


def pasteable(*words: object) -> str:
    """`hil` and its quoted arguments."""
    return shlex.join(["hil", *map(as_argument, words)])
