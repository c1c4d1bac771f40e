"""Runs a compiled loop on its own thread, leaving the main one free for signals and housekeeping."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GRACE_S = 2.0
ORPHAN_GRACE_S = 5.0


@contextmanager
def on_stop_signal(stop: Callable[[], None]) -> Iterator[list[int]]:
    """Within this context, SIGINT, SIGTERM and SIGHUP call `stop`. Yields the list of signals caught."""
    caught: list[int] = []

    def handle(number: int, _frame: object) -> None:
        caught.append(number)
        stop()

    is_main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in STOP_SIGNALS if is_main and signal.getsignal(n) not in (signal.SIG_IGN, None)]
    previous = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def run_loop(
    loop: Callable[[], None],
    stopping: Callable[[], bool],
    housekeeping: Callable[[], object] = lambda: None,
    interval_s: float = 0.05,
) -> None:
    """Run `loop` on a thread until it returns, or until soon after `stopping()` if a user's law hangs."""
    errors: list[BaseException] = []

    def guarded() -> None:
        try:
            loop()
        except BaseException as error:
            errors.append(error)

    thread = threading.Thread(target=guarded, name="tick", daemon=True)
    thread.start()
    while thread.is_alive() and not stopping():
        housekeeping()
        thread.join(interval_s)
    thread.join(GRACE_S)
    if errors:
        raise errors[0]


def end_with_standard_input(on_line: Callable[[bytes], object] = lambda line: None) -> None:
    """Stop this process when its standard input closes, which happens however the parent dies."""

    def watch() -> None:
        # Not sys.stdin: the interpreter cannot exit while a thread holds its lock.
        for line in os.fdopen(sys.stdin.fileno(), "rb", closefd=False):
            on_line(line)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(ORPHAN_GRACE_S)
        os._exit(1)

    threading.Thread(target=watch, name="parent", daemon=True).start()
