"""Handles requests to a flight in progress, off the tick thread."""

import queue
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from fcs.errors import InputError
from plant_server.flight import requests, status
from plant_server.flight.driver import Driver
from plant_server.flight.editor import Editor
from plant_server.flight.recorder import Recorder
from plant_server.flight.requests import AnyRequest, Controls
from plant_server.flight.steering import NEVER
from plant_server.record import events
from plant_server.record.events import Observer, Reply

SHORTEST_WAIT_S, LONGEST_WAIT_S = 0.0003, 0.05
FASTEST_TICK_S = 3e-7


class Operator:
    """Handles the requests. It calls `record` to flush the events and rows that are ready."""

    def __init__(
        self,
        driver: Driver,
        recorder: Recorder,
        controls: Controls,
        observer: Observer,
        record: Callable[[], object],
    ) -> None:
        self._driver, self._flight, self._recorder = driver, driver.flight, recorder
        self._inbox, self._observer, self._record = controls.requests, observer, record
        self._editor = Editor(driver, recorder, self._wait)
        self._taken: deque[AnyRequest] = deque()
        self._deferred: list[AnyRequest] = []
        self._paused = self._pausing = False  # `_pausing` is set until the pause is announced
        if controls.paused:
            self._hold(self._flight.fork)

    def serve(self) -> None:
        """Wait a little for a request, and deal with it."""
        if not self._taken:
            self._take(self._inbox_timeout_s())
        if self._taken:
            self._handle(self._taken.popleft())
        if self._pausing and self._flight.steering.held:
            self._pausing = False
            self._driver.announce(events.Pause, f"paused at {self._driver.when()}")
        for request in list(filter(self._has_arrived, self._deferred)):
            self._deferred.remove(request)
            self._record()
            self._observer(Reply(request=request.number, result=self._flight.tick))

    def _handle(self, request: AnyRequest) -> None:
        try:
            if isinstance(request, requests.Begin | requests.Pause | requests.Step):
                self._set_hold(request)
                self._deferred.append(request)
                return
            reply = Reply(request=request.number, result=self._answer(request))
        except InputError as error:
            reply = Reply(request=request.number, refusal=str(error))
        self._record()
        self._observer(reply)

    def _set_hold(self, request: AnyRequest) -> None:
        flight = self._flight
        if isinstance(request, requests.Pause):
            self._hold(self._editor.earliest)
        elif isinstance(request, requests.Step):
            present = flight.steering.hold_at if self._paused else 0
            self._hold(max(present, flight.tick, self._editor.earliest) + request.ticks)

    def _answer(self, request: AnyRequest) -> object:
        match request:
            case requests.Command():
                return self._editor.command(request.values)
            case requests.Inject():
                return self._editor.inject(request.values)
            case requests.End():
                return self._editor.end(request.fault)
            case requests.Tune():
                return self._editor.tune(request.values)
            case requests.Resume():
                self._resume()
            case requests.Signals():
                self._record()
                return status.signals(self._recorder.judge.latest)
            case requests.Look():
                self._record()
                return status.of(self._driver, self._recorder, self._editor.faults())
        return self._flight.tick

    def _hold(self, tick: int) -> None:
        if not self._driver.can_hold:
            raise InputError("this flight moves only when you send a command, so it has no pause or step")
        self._driver.hold(tick)
        self._pausing |= not self._paused
        self._paused = True

    def _resume(self) -> None:
        if self._paused and not self._pausing:
            self._driver.announce(events.Resume, f"resumed at {self._driver.when()}")
        self._paused = self._pausing = False
        self._driver.hold(NEVER)

    def _has_arrived(self, request: AnyRequest) -> bool:
        flight = self._flight
        if isinstance(request, requests.Begin) and not (self._driver.engaged and flight.tick >= flight.fork):
            return False
        return not self._paused or (flight.steering.held and not self._pausing)

    def _inbox_timeout_s(self) -> float:
        flight, driver = self._flight, self._driver
        if not self._deferred or not flight.attended:
            return LONGEST_WAIT_S if flight.steering.held else driver.drain_every_s
        tick_s = 1 / driver.plan.scenario.rate_hz if driver.is_paced() else FASTEST_TICK_S
        left = (flight.steering.hold_at if self._paused else flight.fork) - flight.tick
        return min(max(left * tick_s, SHORTEST_WAIT_S), driver.drain_every_s)

    def _take(self, timeout_s: float) -> None:
        """Take a request from the inbox. A stop acts at once, without waiting behind other requests."""
        with suppress(queue.Empty):
            self._taken.append(request := self._inbox.get(timeout=timeout_s))
            if isinstance(request, requests.Stop):
                self._flight.stop()

    def _wait(self) -> None:
        self._take(SHORTEST_WAIT_S)
        self._record()
