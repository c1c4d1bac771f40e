"""The entry point of all three commands. It keeps Ctrl-C from printing a traceback, even during imports."""

import io
import signal
import sys
from importlib import import_module

INTERRUPTED = 128 + signal.SIGINT


def run(module: str) -> None:
    """Import `module` and call its `main`."""
    interrupted = False

    def interrupt(_number: int, _frame: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    def report_unraisable(unraisable: "sys.UnraisableHookArgs") -> None:
        if unraisable.exc_type is not KeyboardInterrupt:
            sys.__unraisablehook__(unraisable)

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, interrupt)
    sys.unraisablehook = report_unraisable
    if isinstance(sys.stdout, io.TextIOWrapper):  # a user's text may not fit the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        import_module(module).main()
    except BaseException:
        # An extension module that is interrupted while loading may raise any type of error.
        if not interrupted:
            raise
        sys.exit(INTERRUPTED)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
