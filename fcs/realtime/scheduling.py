"""Asks Linux for real-time treatment of a tick thread, and records what was granted."""

import ctypes
import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import Annotated, Any, Literal

from msgspec import Meta

from fcs.errors import InputError
from fcs.realtime import machine
from fcs.realtime.clock import Clock
from fcs.realtime.placement import CoreOffer, Cores
from fcs.tables import TomlTable

PR_SET_NAME, PR_SET_TIMERSLACK = 15, 29
MCL_CURRENT, MCL_ONFAULT = 1, 4

LEAD_NS = 1_000_000
POLL_NS = 300_000
SHORTEST_RESTING_PERIOD_NS = 200_000
ECONOMY_LEAD_NS, ECONOMY_POLL_NS = 80_000, 40_000
# At shorter periods, if both of only two cores poll, other work causes missed deadlines.
SHORTEST_TWO_CORE_PERIOD_NS = 1_000_000
ALONE_YIELD_GAP_NS = 10_000  # with datagrams, a thread that has its own core seldom has anyone to yield to
WAKE_UP_LATENCY = "/dev/cpu_dma_latency"

Role = Literal["plant", "controller"]
Cpu = Annotated[int, Meta(ge=0, le=8191)]


class Realtime(TomlTable, frozen=True):
    wait: Literal["auto", "poll", "sleep", "economy"] = "auto"
    priority: Annotated[int, Meta(ge=0, le=98)] = 50  # SCHED_FIFO; 0 asks for none
    pin: bool = True
    plant_cpu: Cpu | None = None
    controller_cpu: Cpu | None = None
    lock_memory: bool = True
    strict: bool = False  # refuse to fly unless all of the above is granted


class Scheduler:
    """Holds a core for one process, and schedules its tick thread and libzmq's threads on it.

    For economy, or to leave one of two cores to other work, the plant offers its core to its controller.
    """

    def __init__(
        self, settings: Realtime, role: Role, link_threads: set[int], *, may_hog: bool = False
    ) -> None:
        """Set `may_hog` for a user's law, which may never yield and must not be able to starve the plant."""
        self._may_hog = may_hog
        self._settings = settings
        self._role = role
        self._link_threads = link_threads
        self._held = ExitStack()
        self._affinity = os.sched_getaffinity(0)
        self._cores = self._held.enter_context(closing(Cores(self._affinity)))
        cpus = settings.plant_cpu, settings.controller_cpu
        self._named_cpu, self._others_cpu = cpus if role == "plant" else cpus[::-1]
        self._owns_named_cpu = (
            self._named_cpu is not None
            and self._named_cpu != self._others_cpu
            and self._cores.claim(self._named_cpu)
        )
        self._offer: CoreOffer | None = None
        self._idle_states_off = False
        self.granted: dict[str, Any] = {}
        self.start_accounting()

    def close(self) -> None:
        self._held.close()

    def apply(
        self,
        clock: Clock,
        period_s: float | None,
        *,
        datagrams: bool = False,
        live: bool = False,
        session: int | None = None,
    ) -> None:
        """Apply the settings; call from the tick thread. `period_s` is None in lockstep.

        The plant says whether the flight is `live`. The controller calls this again for each `session`.
        """
        settings, period_ns = self._settings, round(1e9 * period_s) if period_s else 0
        libc = ctypes.CDLL(None)
        libc.prctl(PR_SET_NAME, b"tick")
        offer = None if session is None else self._cores.offer_of(session)
        cpu, has_core, on_plant_core = self._take_core(offer)
        refused = []
        pinned = (
            self._on_threads(os.sched_setaffinity, self._affinity if cpu is None else {cpu})
            and cpu is not None
        )
        if not pinned and (settings.pin or cpu is not None):
            refused.append("pin")
        # Polling needs a core for each process, and the right to keep both busy.
        may_poll = min(len(self._cores.usable), machine.cpu_quota()) >= 2 and has_core and not refused
        must_sleep = on_plant_core or bool(offer and offer.live)  # a frame wakes it at once
        polls = settings.wait == "poll" or (settings.wait == "auto" and may_poll and not must_sleep)
        priority = self._priority(period_ns, polls=polls)
        if not self._set_priority(priority):
            refused.append("priority")
            priority = 0
        elif on_plant_core and priority and settings.wait == "auto" and self._set_priority(priority + 1):
            priority += 1  # it then runs as soon as it is woken, and not only when the plant yields
        self._set_waiting(clock, period_ns, priority, polls=polls)
        needs_spare_core = live or period_ns < SHORTEST_TWO_CORE_PERIOD_NS
        shares = (
            settings.wait == "auto" and len(self._cores.usable) == 2 and period_ns > 0 and needs_spare_core
        )
        if self._role == "plant" and (shares or settings.wait == "economy"):
            self._offer = CoreOffer(settings.wait, cpu if pinned else None, priority * polls, live and shares)
        clock.yield_gap_ns = ALONE_YIELD_GAP_NS * (datagrams and may_poll and polls and not shares)
        # Not MCL_FUTURE: under a small limit that succeeds, and a later allocation fails.
        locks = settings.lock_memory and period_s is not None
        if locks and libc.mlockall(MCL_CURRENT | MCL_ONFAULT):
            refused.append("lock_memory")
        self.granted |= {
            "cpu": cpu if pinned else None,
            "priority": priority,
            "wait": "poll" if polls else settings.wait.replace("auto", "sleep"),
            "idle_states_off": polls and period_s is not None and self._keep_cores_awake(),
            "memory_locked": locks and "lock_memory" not in refused,
            "timer_slack_lifted": libc.prctl(PR_SET_TIMERSLACK, ctypes.c_ulong(1)) == 0,
            "refused": refused,
        }
        if settings.strict and refused:
            raise InputError(f"realtime.strict: this machine refused {', '.join(refused)}")

    def open_session(self, session: int) -> None:
        """Publish the plant's core offer, if any. Call this before welcoming a controller."""
        if self._offer:
            self._cores.offer(session, self._offer)

    def start_accounting(self) -> None:
        self._started = (time.monotonic(), time.process_time())

    def stop_accounting(self) -> None:
        """Add the whole process's CPU use since the start to `granted`."""
        wall_s, cpu_s = time.monotonic() - self._started[0], time.process_time() - self._started[1]
        self.granted["cpu_percent"] = round(100 * cpu_s / wall_s, 1)

    def _take_core(self, offer: CoreOffer | None) -> tuple[int | None, bool, bool]:
        """Return the core to pin to, whether no other tick thread has it, and whether it is the plant's."""
        settings = self._settings
        if self._named_cpu is not None or not settings.pin:
            return self._named_cpu, self._owns_named_cpu or self._named_cpu is None, False
        self._cores.close()  # release the core of an earlier session
        if offer and offer.cpu is not None and self._can_accept(offer):
            return offer.cpu, True, True
        if settings.wait == "economy" and self._role == "plant" and self._others_cpu is not None:
            return self._others_cpu, False, False
        cpu = self._cores.claim_best(self._others_cpu)
        return cpu, cpu is not None, False

    def _can_accept(self, offer: CoreOffer) -> bool:
        """Return whether to share the plant's core. If the plant polls, a lower priority would hardly run."""
        if offer.wait != self._settings.wait or (self._may_hog and offer.wait != "economy"):
            return False
        return not offer.priority or (
            self._settings.priority >= offer.priority and self._set_priority(offer.priority)
        )

    def _priority(self, period_ns: int, *, polls: bool) -> int:
        # If a SCHED_FIFO thread hardly sleeps, the kernel stops it for 50 ms of every second.
        can_rest = period_ns >= SHORTEST_RESTING_PERIOD_NS or (period_ns and not polls)
        priority = self._settings.priority if can_rest else 0
        # A user's law that sleeps may share a plant's core, so it runs just below the plant.
        return priority - 1 if self._may_hog and priority and not polls else priority

    def _set_priority(self, priority: int) -> bool:
        policy = os.SCHED_FIFO if priority else os.SCHED_OTHER
        return self._on_threads(os.sched_setscheduler, policy, os.sched_param(priority))

    def _on_threads(self, request: Callable[..., None], *arguments: object) -> bool:
        """Apply `request` to the tick thread and libzmq's threads. Return False if the kernel refuses."""
        try:
            for thread in {threading.get_native_id(), *self._link_threads}:
                with suppress(ProcessLookupError):
                    request(thread, *arguments)
        except OSError:
            return False
        return True

    def _set_waiting(self, clock: Clock, period_ns: int, priority: int, *, polls: bool) -> None:
        if self._settings.wait == "economy" and self._role == "plant" and period_ns:
            clock.stay_awake(min(ECONOMY_LEAD_NS, period_ns // 2), ECONOMY_POLL_NS, 0, not priority)
        elif not polls:
            clock.stay_awake(0, 0, 0, True)
        elif priority:
            clock.stay_awake(LEAD_NS, min(POLL_NS, period_ns // 2), period_ns // 12 + 20_000, False)
        else:
            clock.stay_awake(LEAD_NS, POLL_NS, 0, True)

    def _keep_cores_awake(self) -> bool:
        """Disable slow idle states by holding WAKE_UP_LATENCY open. Return whether that succeeded."""
        if not self._idle_states_off:
            with suppress(OSError):
                self._held.callback(os.close, request := os.open(WAKE_UP_LATENCY, os.O_WRONLY))
                self._idle_states_off = os.write(request, bytes(4)) == 4
        return self._idle_states_off
