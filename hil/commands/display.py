"""Live progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from plant_server.record.events import Notice, Observer, Open
from plant_server.record.events import Progress as FlightProgress
from plant_server.verdict import wording

LOG_EVERY_S = 5  # where standard error is not a terminal


@contextmanager
def flight_progress() -> Iterator[Observer]:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    columns = (BarColumn(16), TextColumn("{task.description}", markup=False))
    # Redrawn on events only: a refresh thread would compete with the ticks for a core.
    bar = Progress(
        *columns, console=console, auto_refresh=False, transient=True, disable=not sys.stderr.isatty()
    )
    task = bar.add_task("starting")
    logged_at = time.monotonic()

    def show(notice: Notice) -> None:
        nonlocal logged_at
        text = wording.notice_text(notice)
        if isinstance(notice, Open):
            bar.update(task, total=notice.ticks)
        elif isinstance(notice, FlightProgress):
            bar.update(task, completed=notice.tick, description=wording.status(notice), refresh=True)
            if bar.disable and time.monotonic() - logged_at > LOG_EVERY_S:
                logged_at, text = time.monotonic(), wording.status(notice)
        if text:
            with suppress(OSError):  # keep recording even if the terminal has been closed
                console.print(text)

    with bar:
        yield show


@contextmanager
def counting(what: str, total: int | None = None) -> Iterator[Callable[..., None]]:
    """Show a progress bar. Yields a function to call with the number done and, optionally, a new total."""
    columns = (BarColumn(30), MofNCompleteColumn(), TextColumn(what), TimeRemainingColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    task = bar.add_task(what, total=total)
    logged_at = time.monotonic()

    def show(done: int, total: int | None = total) -> None:
        nonlocal logged_at
        bar.update(task, completed=done, total=total)
        if bar.disable and time.monotonic() - logged_at > LOG_EVERY_S:
            logged_at = time.monotonic()
            print(f"{done} of {total} {what}", file=sys.stderr)

    with bar:
        yield show
