"""Writes an output file whole, or not at all."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fcs.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a file to write, which takes the place of `path` once it is complete."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: not a regular file")
        target = Path(os.path.realpath(path))  # replace a symbolic link's target, not the link
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{os.getpid()}-{target.name}")
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def slug(title: str) -> str:
    """Turn a title into a name for a file or an anchor."""
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:80]


def refuse_existing(path: Path, *, force: bool) -> None:
    if path.is_file() and not force:
        raise InputError(f"{path}: already exists; choose another name, or pass --force")


def write_settings(path: Path, text: str, *, force: bool) -> None:
    """Write a file that users edit. An existing one is replaced only with `force`."""
    refuse_existing(path, force=force)
    write_text(path, text)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
