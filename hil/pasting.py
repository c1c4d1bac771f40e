"""Commands that are printed for the user to paste."""

import shlex
from pathlib import Path


def as_argument(word: object) -> str:
    """Return `word` as text, with ./ before a path that would otherwise read as an option."""
    return f"./{word}" if isinstance(word, Path) and str(word).startswith("-") else str(word)


def pasteable(*words: object) -> str:
    """Return a `hil` command line, with its arguments quoted for the shell."""
    return shlex.join(["hil", *map(as_argument, words)])
