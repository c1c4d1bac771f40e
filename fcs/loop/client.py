"""The controller's state machine, drawn in docs/protocol.md."""

import socket
from collections.abc import Callable

from msgspec.structs import replace

from fcs.errors import FAILED, PASSED, InputError
from fcs.laws.catalogue import Controller
from fcs.laws.spec import cause_of, traceback_of
from fcs.link import handshake, ports
from fcs.link.handshake import PROTOCOL, Bye, End, Failed, OtherProtocol, Ping, Refused, Tune, Tuned, Welcome
from fcs.link.sockets import Link
from fcs.loop.pilot import Pilot, engage
from fcs.loop.ticks import ControllerLoop
from fcs.realtime.clock import Clock, read_ns
from fcs.realtime.scheduling import Scheduler

HELLO_EVERY_S = 0.02
QUIET_S = 0.1
FIRST_KNOCKS = 3  # several, because the next knock must wait until the law has started
REDIAL_EVERY_S = 2  # long enough for a handshake on a slow network


class Client:
    """Seeks a plant, flies its session, and seeks again whenever the frames stop."""

    def __init__(
        self,
        controller: Controller,
        link: Link,
        clock: Clock,
        scheduler: Scheduler,
        say: Callable[[str], None],
    ) -> None:
        self.loop = ControllerLoop(link.wire, clock)
        self.status = FAILED
        self.fault: str | None = None
        self._controller = controller
        self._wire, self._endpoint = link.wire, link.endpoint
        self._datagrams: socket.socket | None = None
        self._clock = clock
        self._scheduler = scheduler
        self._say = say
        self._session: Welcome | None = None
        self._pilot: Pilot | None = None
        self._flying = False
        self._busy = False
        self._heard_ns = 0

    def run(self, timeout_s: float, *, stay: bool = False) -> None:
        """Fly until the flight ends (unless `stay` is set), or no plant has served us for `timeout_s`."""
        try:
            self._serve(timeout_s, stay=stay)
        finally:
            self._close_law()
            self._close_datagrams()

    def _serve(self, timeout_s: float, *, stay: bool) -> None:
        controller, loop = self._controller, self.loop
        hello = replace(controller.hello(), **ports.offer(self._endpoint))
        self._heard_ns = dialled_ns = read_ns(self._clock)
        answered = 0
        while not loop.stopped:
            rate_hz = self._session.rate_hz if self._session and self._flying else None
            is_map = loop.run(QUIET_S + 2 / rate_hz if rate_hz else HELLO_EVERY_S)
            if self._session and self._pilot and (error := self._pilot.law.error):
                self._wire.post(Failed(self._session.session, handshake.printable(cause_of(error))))
                self._fail(f"the law failed: {traceback_of(error)}")
                return
            if loop.answered != answered:
                self._heard_ns, answered = read_ns(self._clock), loop.answered
                self._flying = True
            if is_map and self._handle() and not stay:
                return
            if read_ns(self._clock) - self._heard_ns > timeout_s * 1e9:
                cause = "it is busy" if self._busy else "check its endpoint and keys"
                self._fail(f"no plant has served this controller for {timeout_s:g} s; {cause}")
                return
            if not is_map:
                # The session is kept: if the plant was only slow, its frames still get answers.
                self._flying = False
                self._wire.post(hello)
                self._wire.knock()
                if read_ns(self._clock) - dialled_ns > REDIAL_EVERY_S * 1e9:
                    dialled_ns = read_ns(self._clock)
                    self._wire.redial()

    def _close_law(self) -> None:
        if self._pilot:
            self._pilot.law.close()

    def _fail(self, fault: str) -> None:
        self.status, self.fault = FAILED, fault

    def _handle(self) -> bool:
        """Handle the handshake message just received. Return True if it ends the flight."""
        match handshake.decode(self._wire.last_message()):
            case Welcome() as session:
                self._engage(session)
            case OtherProtocol(protocol=theirs) if not self._flying:
                raise InputError(handshake.mismatch(plant=theirs, controller=PROTOCOL))
            case Refused(reason="datagrams"):
                raise InputError(
                    "the plant's frames are datagrams, and this pyzmq has no libsodium to seal them"
                )
            case Refused(reason="retunes"):
                raise InputError(
                    f"the scenario has retunes, and {self._controller.law} cannot change in flight"
                )
            case Refused():
                if not self._busy:
                    self._say("the plant is flying with another controller; waiting")
                self._busy = True
            case End() as end if self._session and end.session == self._session.session:
                self._wire.post(self._bye(end.session))
                self._say(f"the flight {end.outcome.replace('interrupted', 'was interrupted')}")
                self.status = PASSED if end.outcome == "completed" else FAILED
                return end.outcome != "interrupted"  # a plant that was stopped may be restarted
            case Tune() as tune if self._session and tune.session == self._session.session:
                self._wire.post(self._tune(tune))
            case Ping():  # the flight may be paused
                self._heard_ns = read_ns(self._clock)
            case End() | Tune():
                pass
            case _:
                self._wire.count_malformed()
        return False

    def _engage(self, session: Welcome) -> None:
        if self._session and session.session == self._session.session:
            return
        self._open_datagrams(session)
        period_s = 1 / session.rate_hz if session.mode == "realtime" else None
        self._scheduler.apply(
            self._clock, period_s, datagrams=bool(session.datagrams), session=session.session
        )
        self._scheduler.granted["retransmit_floor_us"] = self._wire.shorten_retransmit_timeout()
        self._session, self._flying, self._busy = session, True, False
        self._close_law()
        self._pilot = engage(self._controller, replace(session, datagrams=None))
        self.loop.engage(self._pilot, session)
        self._say(
            f"{self._controller.law} engaged at tick {session.tick}, {session.rate_hz:g} Hz {session.mode}"
        )
        self._scheduler.start_accounting()

    def _tune(self, tune: Tune) -> Tuned:
        assert self._pilot
        try:
            if tune.tick is None:
                self._pilot.tune(tune.settings)
            else:
                self._pilot.schedule(tune.tick, tune.settings)
        except InputError as error:
            return Tuned(tune.session, self._pilot.next_tick, handshake.printable(str(error)))
        return Tuned(tune.session, max(tune.tick or 0, self._pilot.next_tick))

    def _open_datagrams(self, session: Welcome) -> None:
        self._close_datagrams()
        if not (offer := session.datagrams):
            return
        try:
            self._datagrams = ports.connect(self._endpoint, offer.port)
        except OSError as error:  # the plant reports this too, and the next session may be with another plant
            self._say(f"cannot reach the datagram socket beside {self._endpoint}: {error.strerror}")
            return
        self._wire.open(self._datagrams, offer.command_key, offer.sensor_key, offer.aes_gcm)
        for _ in range(FIRST_KNOCKS):
            self._wire.knock()

    def _close_datagrams(self) -> None:
        self._wire.close()
        if self._datagrams:
            self._datagrams.close()

    def _bye(self, session: int) -> Bye:
        self._scheduler.stop_accounting()
        return Bye(session, {"dropped": dict(self._wire.drops), "realtime": self._scheduler.granted})
