"""Flies with the console open, for `hil run --console`."""

import socket
import sys
import threading
import time
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from secrets import token_urlsafe

import uvicorn

from fcs import scratch
from fcs.realtime import lifetime
from hil.console.app import Console
from hil.console.guard import Guard
from hil.live.flight import Flight
from hil.results.run import Run
from plant_server.record.events import ControllerDied, Event, Notice, Observer, Waiting

LINGER_S = 70  # after a page's last request; browsers wake a hidden tab only once a minute


class ConsoleServer:
    """A flight with its console. The server lasts until `stack` is closed."""

    def __init__(self, stack: ExitStack, *, opens_browser: bool) -> None:
        self._stack, self._opens_browser = stack, opens_browser
        self._events: list[Notice] = []
        self._signals: list[int] = []
        self._console: Console | None = None

    def fly(self, start: Callable[[Observer], Flight], observer: Observer) -> Run:
        def note(notice: Notice) -> None:
            if isinstance(notice, Event | Waiting | ControllerDied):
                self._events.append(notice)
            observer(notice)

        with start(note) as flight:
            self._signals = self._stack.enter_context(lifetime.on_stop_signal(flight.ask_to_stop))
            while not (flight.folder or flight.ended):
                time.sleep(0.01)
            if flight.folder:
                self._console = Console(flight, flight.folder, self._events)
                address = self._stack.enter_context(_serving(self._console))
                sys.stderr.write(f"console at {address}\n")  # one write, as the flight prints too
                if self._opens_browser:
                    self._open(address)
            run = flight.wait()
        if self._console and not self._signals:
            self._console.report = run.report()
        return run

    def linger(self) -> None:
        """Keep serving for as long as a page is open, so that the user can follow its link to the report."""

        def is_watched() -> bool:
            return bool(
                self._console and time.monotonic() - self._console.asked_at < LINGER_S and not self._signals
            )

        if is_watched():
            sys.stdout.flush()
            print("the console stays open for the report; press Ctrl-C to close it", file=sys.stderr)
        while is_watched():
            time.sleep(0.1)

    def _open(self, address: str) -> None:
        """Open the browser through a private file, since any user could read a token on its command line."""
        redirect = self._stack.enter_context(scratch.folder()) / "console.html"
        redirect.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={address}">')
        threading.Thread(target=webbrowser.open, args=(redirect.as_uri(),), daemon=True).start()


@contextmanager
def _serving(console: Console) -> Iterator[str]:
    token = token_urlsafe(24)
    app = Guard(console.app(token), token)
    config = uvicorn.Config(app, ws="none", lifespan="off", log_level="error", timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # Avoids a 40 ms delay on small replies.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
        thread = threading.Thread(target=server.run, args=([listener],), name="console", daemon=True)
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join(3)
