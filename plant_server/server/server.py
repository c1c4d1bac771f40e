"""The plant's state machine, drawn in docs/protocol.md."""

import secrets
from collections.abc import Callable
from typing import Any, Literal

from msgspec.structs import replace

from fcs.errors import InputError
from fcs.link import handshake
from fcs.link.handshake import (
    PROTOCOL,
    Bye,
    End,
    Failed,
    Hello,
    Malformed,
    Mode,
    OtherProtocol,
    Refused,
    Tune,
    Tuned,
)
from fcs.link.sockets import Link
from fcs.realtime.clock import Clock, read_ns
from fcs.realtime.scheduling import Scheduler
from plant_server.flight.driver import Driver
from plant_server.record import events
from plant_server.record.summary import Percentiles, Summary, Timing
from plant_server.scenario.plan import Plan
from plant_server.server import diagnosis
from plant_server.server.offers import Offers
from plant_server.server.ticks import PlantLoop, TickResult

BYE_WAIT_S = 0.25
NO_DATAGRAMS = 'link.frames is "datagram", and the controller that said hello does not offer datagrams'
NO_RETUNES = "the scenario has retunes, and the controller that said hello cannot change its settings"
NOT_CONFIRMED = "the controller did not confirm that it changed its settings"
MAX_WARNINGS = 10  # so that a peer cannot fill the terminal and the record


class Server(Driver):
    def __init__(self, plan: Plan, mode: Mode, link: Link, clock: Clock, scheduler: Scheduler) -> None:
        super().__init__(plan, mode)
        self._wire = link.wire
        self._datagrams = Offers(link.wire, link.port) if link.port else None
        self._clock = clock
        self._scheduler = scheduler
        self._loop = PlantLoop(self.flight, link.wire, clock, plan.scenario, mode == "realtime")
        self._first_tick = 0
        self._sessions: list[int] = []
        self._hello: Hello | None = None  # the open session's hello, once its retunes are sent
        self._warnings: list[str] = []
        self._stalls_told = self._declared = 0
        self._freezes = 0
        self._frozen_s = 0.0
        self._frozen_since_ns: int | None = None
        self._mismatch: str | None = None
        self._report: dict[str, Any] = {}

    def run(self) -> None:
        scenario, loop = self.plan.scenario, self._loop
        period_s = 1 / scenario.rate_hz if self.mode == "realtime" else None
        self._scheduler.apply(self._clock, period_s, datagrams=bool(self._datagrams), live=self.plan.live)
        loop.give_up_after(scenario.link.connect_timeout_s)
        while (outcome := loop.run()) not in (TickResult.ENDED, TickResult.TIMED_OUT):
            if outcome == TickResult.MESSAGE:
                self._handle_hello()
            elif outcome == TickResult.RESTART and self._hello:
                self._admit(self._hello)
            elif not self._law_has_failed():
                self._lose_controller()
        self._unfreeze()
        if outcome == TickResult.TIMED_OUT:
            self.failure = self._timeout_reason()
        elif self.flight.attended:
            loop.settle()
            self._end_session()

    def _handle_hello(self) -> None:
        match handshake.decode(self._wire.last_message()):
            case Hello(datagrams=False) if self._datagrams:
                self._refuse(Refused("datagrams"), NO_DATAGRAMS)
            case Hello(tunable=None) if self.plan.scenario.retunes:
                self._refuse(Refused("retunes"), NO_RETUNES)
            case Hello() as hello:
                self._wire.adopt_sender()
                self._admit(hello)
            case OtherProtocol(protocol=theirs):
                self._refuse(Refused("protocol"), handshake.mismatch(plant=PROTOCOL, controller=theirs))
            case other:
                self._wire.count_malformed()
                if isinstance(other, Malformed):
                    self._warn(f"expected a hello: {other.cause[:200]!a}")

    def _admit(self, hello: Hello) -> None:
        self._unfreeze()
        self._hello = None
        if not self._sessions:
            self._scheduler.start_accounting()
        self._sessions.append(session := secrets.randbits(31))
        self._scheduler.open_session(session)
        self._scheduler.granted["retransmit_floor_us"] = self._wire.shorten_retransmit_timeout()
        self._first_tick, self._declared = self.flight.tick, len(hello.signals)
        welcome = self.plan.welcome(session, self.mode, self.flight.tick, self.flight.actuators)
        offer = self._datagrams.make(hello.aes_gcm) if self._datagrams else None
        self._wire.post(replace(welcome, datagrams=offer))
        self._loop.admit(session, hello.signals)
        self.announce_session(hello, f"{hello.law} is flying from {self.when()}" + self._unrecorded(hello))
        if self._send_retunes(session):
            self._hello, self.engaged = hello, True

    def _send_retunes(self, session: int) -> bool:
        """Send all retunes, past and future, before a session's first frame. Return False on failure."""
        for tick, settings in self.plan.scenario.retune_schedule:
            self._loop.ask(Tune(session, settings, tick))
            if not self._loop.wait_for_reply():
                return False  # the loop will find that the controller is silent or the flight has stopped
            if (reply := self._reply(session)) is None or reply.refusal:
                self.failure = (
                    f"the controller cannot follow the scenario: {reply.refusal if reply else NOT_CONFIRMED}"
                )
                self.flight.stop()
                return False
        return True

    def tune(self, settings: dict[str, Any], wait: Callable[[], None]) -> int:
        if not (hello := self._hello):
            raise InputError("tune: no controller is flying")
        self._loop.ask(Tune(session := self._sessions[-1], settings))
        while self._hello is hello and not self.over and not self._loop.has_reply():
            wait()
        if (reply := self._reply(session)) is None or reply.refusal:
            raise InputError(reply.refusal if reply else f"tune: {NOT_CONFIRMED}")
        return reply.tick

    def _reply(self, session: int) -> Tuned | None:
        message = self._loop.take_reply()
        reply = handshake.decode(message[0]) if message else None
        return reply if isinstance(reply, Tuned) and reply.session == session else None

    def is_paced(self) -> bool:
        return self.mode == "realtime" and not self.flight.steering.held

    def link_state(self) -> str:
        if self.flight.attended:
            return f"connected, with {self.plan.scenario.link.frames} frames"
        if not self._sessions:
            return "waiting for a controller"
        return "the controller is silent, and time " + ("runs on" if self._loop.running else "is frozen")

    def _refuse(self, refusal: Refused, why: str) -> None:
        self._wire.reply(refusal)
        if not self._mismatch:
            self._mismatch = why
            self.announce(events.Refused, why)

    def _unrecorded(self, hello: Hello) -> str:
        extra = [name for name in hello.signals if name not in (self.flight.signals or ())]
        return f"; the record has no columns for its signals {', '.join(extra)}" if extra else ""

    def report_problems(self) -> None:
        super().report_problems()
        loop = self._loop
        if (message := loop.take_bad_message()) and (
            cause := diagnosis.explain(*message, self._sessions, self._declared)
        ):
            self._warn(cause)
        self._law_has_failed()
        if self._datagrams and self.flight.attended and (cause := self._datagrams.blocked()):
            self._warn(cause, "the datagrams do not get through")
            if not self.flight.tick:
                self.failure = cause
                self.flight.stop()
        if loop.stalls > self._stalls_told:
            self._stalls_told = loop.stalls
            text = f"the plant stalled for {loop.stall_ns / 1e9:.3g} s at {self.when(loop.stall_tick)}"
            self.events.append(events.Stall(tick=loop.stall_tick, text=text))

    def _law_has_failed(self) -> bool:
        message = self._loop.take_failure()
        if message and isinstance(failed := handshake.decode(message[0]), Failed):
            self.announce_failure(failed.cause, f"the law failed: {failed.cause}")
            self.flight.stop()  # a service would restart the same law, and it would only fail again
        return self.law_failure is not None

    def _warn(self, cause: str, what: str = "a message was dropped") -> None:
        if cause not in self._warnings and len(self._warnings) < MAX_WARNINGS:
            self._warnings.append(cause)
            self.announce(events.BadMessage, f"{what}: {cause}")

    def _lose_controller(self) -> None:
        link = self.plan.scenario.link
        flew = self.flight.last_answered >= self._first_tick
        self._hello = None
        self._loop.dismiss(link.on_silence == "freeze")
        if not self._loop.running and self.flight.tick:
            self._frozen_since_ns = read_ns(self._clock)
        if not flew:  # a controller that only says hello does not extend the timeout
            return
        self._loop.give_up_after(link.reconnect_timeout_s)
        silence = f"the controller went silent; waiting up to {link.reconnect_timeout_s:g} s for another"
        if self._loop.running:
            self.announce(events.Silence, f"at {self.when()} {silence}, with time running")
        else:
            self._freezes += 1
            self.announce(events.Freeze, f"time is frozen at {self.when()}: {silence}")

    def _unfreeze(self) -> None:
        if self._frozen_since_ns is not None:
            self._frozen_s += (read_ns(self._clock) - self._frozen_since_ns) / 1e9
            self._frozen_since_ns = None

    def _timeout_reason(self) -> str:
        link = self.plan.scenario.link
        if self.flight.tick:
            absence = f"no controller returned within {link.reconnect_timeout_s:g} s, at {self.when()}"
        else:
            absence = f"no controller answered within {link.connect_timeout_s:g} s"
        return f"{absence} ({self._mismatch})" if self._mismatch else absence

    def _end_session(self) -> None:
        flight = self.flight
        outcome: Literal["completed", "failed", "interrupted"] = "interrupted"
        if flight.outside or flight.tick == flight.ticks:
            outcome = "failed" if flight.outside else "completed"
        self._scheduler.stop_accounting()
        self._wire.post(End(self._sessions[-1], outcome))
        self._loop.give_up_after(BYE_WAIT_S)
        while self._loop.wait_for_bye():
            if isinstance(bye := handshake.decode(self._wire.last_message()), Bye):
                self._report = bye.report
                return

    def slips(self) -> int:
        return self._loop.slips

    def timing(self) -> Timing:
        return replace(
            super().timing(),
            freezes=self._freezes,
            frozen_s=self._frozen_s,
            lost_s=self._loop.lost_ns / 1e9,
            stalls=self._loop.stalls,
            pauses=(self.mode == "realtime" and self._loop.pauses) or None,
            round_trip_us=Percentiles(**self._loop.round_trip.summary()),
            release_lateness_us=Percentiles(**self._loop.lateness.summary()),
            execution_us=Percentiles(**self._loop.execution.summary()),
        )

    def with_link(self, summary: Summary) -> Summary:
        return replace(
            summary,
            frames=self.plan.scenario.link.frames,
            sessions=len(self._sessions),
            dropped={"plant": self._wire.drops, "controller": self._report.get("dropped")},
            realtime={"plant": self._scheduler.granted, "controller": self._report.get("realtime")},
        )
