"""What `hil.start` returns. See docs/live.md."""

import atexit
import dataclasses
import itertools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from queue import SimpleQueue
from typing import Any, Self

import msgspec

from fcs.errors import InputError
from fcs.laws.interface import Measurement, Reference
from fcs.link.handshake import EXTERNAL, Mode, Welcome
from fcs.tables import convert
from hil.flying import inprocess, modes
from hil.flying.prepare import Setup
from hil.flying.starters import Starter
from hil.results.run import Run
from plant_server.flight import requests, status
from plant_server.flight.driver import ENDED
from plant_server.flight.requests import AnyRequest, Controls, Status
from plant_server.record import run_folder
from plant_server.record.events import Notice, Observer, Open, Reply
from plant_server.record.reading import Record
from plant_server.record.rows import Columns
from plant_server.scenario.overrides import plain

Observation = tuple[Measurement, Reference]


class EndedError(InputError):
    """The flight ended before the request could be carried out."""


class Flight:
    """A flight in progress. It flies on a thread of its own, and any thread may call these methods."""

    def __init__(
        self,
        setup: Setup,
        mode: Mode,
        out: Path | None,
        observer: Observer,
        starter: Starter,
        *,
        keep: bool,
        paused: bool,
    ) -> None:
        setup = setup._replace(plan=dataclasses.replace(setup.plan, live=True))
        self.folder: Path | None = None
        self._controls = controls = Controls(SimpleQueue(), paused)
        self._observer, self._keep, self._rate_hz = observer, keep, setup.plan.scenario.rate_hz
        self._numbers: Iterator[int] = itertools.count()
        self._replies: dict[int, Future[Reply]] = {}
        self._run: Future[Run] = Future()
        self._caller = caller = inprocess.ByCaller(setup) if setup.controller.law == EXTERNAL else None

        def fly() -> tuple[Record, bool]:
            if not caller:
                return modes.fly(
                    setup, mode, out, self._notice, keep=keep, starter=starter, controls=controls
                )
            if keep:
                run_folder.check_folder(setup.plan, out)
            return inprocess.fly(caller, out, self._notice, controls, keep=keep)

        self._thread = threading.Thread(target=self._run_to_end, args=(fly,), name="flight", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def begin(self) -> Self:
        """Return once the law is flying."""
        try:
            self._move(requests.Begin())
        except KeyboardInterrupt:
            self.stop()
            raise
        return self

    def pause(self) -> int:
        """Pause the flight. Returns once it has paused, with the number of the next tick."""
        return self._move(requests.Pause())

    def step(self, ticks: int = 1) -> int:
        """Fly that many ticks, or to the end, then pause. Returns the number of the next tick."""
        return self._move(convert({"ticks": plain(ticks)}, requests.Step, "step"))

    def resume(self) -> None:
        self._move(requests.Resume())

    def stop(self) -> Run:
        """End the flight now, unless it has already ended, and return the run."""
        self.ask_to_stop()
        return self.wait()

    def ask_to_stop(self) -> None:
        """Ask the flight to stop, without waiting for it."""
        self._controls.requests.put(requests.Stop(number=-1))

    def wait(self, timeout_s: float | None = None) -> Run:
        """Wait for the flight to end, and return the run.

        After `timeout_s` this raises TimeoutError, and the flight goes on.
        """
        return self._run.result(timeout_s)

    def command(self, **targets: float) -> int:
        """Command a new `velocity_ft_s`, `altitude_ft` or both. Returns the tick at which they act."""
        return int(self.ask(requests.Command(plain(targets))))

    def tune(self, **settings: Any) -> int:
        """Change some of the law's settings. Returns the first tick that is flown with them."""
        return int(self.ask(requests.Tune(plain(settings))))

    def inject(self, **fault: Any) -> int:
        """Inject a fault, given as the keys of a `[[faults]]` entry. Returns the fault's number."""
        return int(self.ask(requests.Inject(plain(fault))))

    def end(self, fault: int) -> int:
        """End the fault of that number. Returns the first tick without it."""
        return int(self.ask(convert({"fault": plain(fault)}, requests.End, "end")))

    @property
    def ended(self) -> bool:
        return self._run.done()

    @property
    def tick(self) -> int:
        """The number of the next tick to be flown."""
        try:
            return self.look().tick
        except EndedError:
            return self.wait().record.figures.ticks

    @property
    def time_s(self) -> float:
        return self.tick / self._rate_hz

    @property
    def signals(self) -> dict[str, float]:
        """Every column and derived signal of the last tick flown. It is empty before the first."""
        try:
            return dict(self.ask(requests.Signals()))
        except EndedError:
            columns = self.wait().record.columns
            return status.signals(Columns(columns.rows[-2:], columns.rate_hz))

    @property
    def status(self) -> dict[str, Any]:
        """The verdict so far, the link, the faults and the settings."""
        return dict(msgspec.to_builtins(self.look()))

    @property
    def session(self) -> Welcome:
        """With `law="external"`: the session that a Python law's constructor would be given."""
        return self._by_caller().session

    def observe(self) -> Observation | None:
        """With `law="external"`: return what a Python law would be given now, or None after the end."""
        caller = self._by_caller()
        return caller.stick.observation if caller.flight.is_flying else None

    def send(self, phi: float, elevator_rad: float) -> Observation | None:
        """With `law="external"`: send a command, fly one tick, and return the next observation."""
        return self._by_caller().stick.send(phi, elevator_rad)

    def look(self) -> Status:
        return msgspec.convert(msgspec.to_builtins(self.ask(requests.Look())), Status, str_keys=True)

    def ask(self, request: AnyRequest) -> Any:
        if threading.current_thread() is self._thread:
            raise InputError("on_event runs on the flight's own thread, so it cannot wait for the flight")
        request.number = next(self._numbers)
        self._replies[request.number] = reply = Future[Reply]()
        awaited: list[Future[Any]] = [reply, self._run]
        try:
            if not self.ended:
                self._controls.requests.put(request)
            wait(awaited, return_when=FIRST_COMPLETED)
        finally:
            del self._replies[request.number]
        if not reply.done():
            self.wait()  # raises the flight's own error, if it had one
            raise EndedError(ENDED)
        if refusal := reply.result().refusal:
            raise InputError(refusal)
        return reply.result().result

    def _move(self, request: AnyRequest) -> int:
        """Send a request and return the next tick. It is not an error if the flight has ended."""
        try:
            return int(self.ask(request))
        except EndedError:
            return self.tick

    def _by_caller(self) -> inprocess.ByCaller:
        if not self._caller:
            raise InputError(f'a law is flying; to send commands yourself, start with law="{EXTERNAL}"')
        return self._caller

    def _notice(self, notice: Notice) -> None:
        if isinstance(notice, Reply):
            if reply := self._replies.get(notice.request):
                reply.set_result(notice)
            return
        if isinstance(notice, Open) and notice.folder and self._keep:
            self.folder = Path(notice.folder).absolute()
        self._observer(notice)

    def _run_to_end(self, fly: Callable[[], tuple[Record, bool]]) -> None:
        atexit.register(self.stop)  # so that the record is complete even if the script exits mid-flight
        try:
            self._run.set_result(Run(fly()[0]))
        except BaseException as error:
            self._run.set_exception(error)
        finally:
            atexit.unregister(self.stop)
