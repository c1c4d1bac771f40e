"""Commands that are printed for the user to paste."""

import shlex
from pathlib import Path


def pasteable(*words: object) -> str:
    """`hil` and its quoted arguments. A path that starts with a dash must not read as an option."""
    return shlex.join(
        ["hil", *(f"./{w}" if isinstance(w, Path) and str(w)[0] == "-" else str(w) for w in words)]
    )
