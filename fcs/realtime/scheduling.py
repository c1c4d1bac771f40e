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
from fcs.realtime.placement import Cores
from fcs.tables import Table

PR_SET_NAME, PR_SET_TIMERSLACK = 15, 29
MCL_CURRENT, MCL_ONFAULT = 1, 4

LEAD_NS = 1_000_000
POLL_NS = 300_000
SHORTEST_RESTING_PERIOD_NS = 200_000
ECONOMY_LEAD_NS, ECONOMY_POLL_NS = 80_000, 40_000
SHORTEST_TWO_CORE_PERIOD_NS = 1_000_000  # with both of two cores polling, other work makes faster rates miss
ALONE_YIELD_GAP_NS = 10_000  # with datagrams, a thread that has its own core seldom has anyone to yield to
OPERATED = "operated"  # the plant of a live flight wants no controller to poll on the other core
WAKE_UP_LATENCY = "/dev/cpu_dma_latency"

Role = Literal["plant", "controller"]
Cpu = Annotated[int, Meta(ge=0, le=8191)]


class Realtime(Table, frozen=True):
    wait: Literal["auto", "poll", "sleep", "economy"] = "auto"
    priority: Annotated[int, Meta(ge=0, le=98)] = 50  # SCHED_FIFO; 0 asks for none
    pin: bool = True
    plant_cpu: Cpu | None = None
    controller_cpu: Cpu | None = None
    lock_memory: bool = True
    strict: bool = False  # refuse to fly unless all of the above is granted


class Scheduler:
    """Holds a core for one process, and schedules its tick thread and libzmq's threads on it."""

    def __init__(
        self, settings: Realtime, role: Role, link_threads: set[int], *, may_hog: bool = False
    ) -> None:
        """A user's law `may_hog` its core, so it must never be able to keep the plant from running."""
        self._may_hog = may_hog
        self._settings = settings
        self._role = role
        self._link_threads = link_threads
        self._held = ExitStack()
        self._cores = self._held.enter_context(closing(Cores(os.sched_getaffinity(0))))
        cpus = settings.plant_cpu, settings.controller_cpu
        self._cpu, self._others_cpu = cpus if role == "plant" else cpus[::-1]
        self._named = self._cpu is not None
        self._has_seat = (
            self._cpu is not None and self._cpu != self._others_cpu and self._cores.claim(self._cpu)
        )
        self._wakeful = self._is_guest = False
        self.granted: dict[str, Any] = {}
        self.start_accounting()

    def close(self) -> None:
        self._held.close()

    def apply(
        self, clock: Clock, period_s: float | None, *, datagrams: bool = False, live: bool = False
    ) -> None:
        """Call from the tick thread. Lockstep has no period. The plant says whether the flight is `live`."""
        settings, refused = self._settings, []
        threads = {threading.get_native_id(), *self._link_threads}
        period_ns = round(1e9 * period_s) if period_s else 0
        libc = ctypes.CDLL(None)
        libc.prctl(PR_SET_NAME, b"tick")

        def ask(name: str, request: Callable[[int], None]) -> bool:
            try:
                for thread in threads:
                    with suppress(ProcessLookupError):
                        request(thread)
            except OSError:
                refused.append(name)
            return name not in refused

        leaves_core = self._leaves_a_core(period_ns, live)
        wants_seat = settings.pin or self._named
        if wants_seat:
            self._take_seat(leaves_core, live)
        cpu = self._cpu
        pinned = cpu is not None and ask("pin", lambda thread: os.sched_setaffinity(thread, {cpu}))
        if cpu is None and settings.pin:
            refused.append("pin")
        # Polling needs a core for each process, and the right to keep both busy.
        has_room = min(len(self._cores.usable), machine.cpu_quota()) >= 2
        has_core = (pinned and self._has_seat) or not wants_seat
        # A frame wakes a guest on the plant's core at once, so the guest need not poll for it.
        stands_back = self._is_guest or (self._role == "controller" and self._cores.is_offered(OPERATED))
        polls = settings.wait == "poll" or (
            settings.wait == "auto" and has_room and has_core and not stands_back
        )
        # The kernel stops a SCHED_FIFO thread that hardly sleeps for 50 ms in every second.
        can_rest = period_ns >= SHORTEST_RESTING_PERIOD_NS or (period_ns and not polls)
        priority = settings.priority if can_rest else 0
        if self._may_hog and priority and not polls:
            priority -= 1  # it may be sharing the plant's core
        elif leaves_core and self._role == "plant" and polls and priority > 1:
            priority -= 1  # so that its guest runs as soon as it is woken
        policy = os.SCHED_FIFO if priority else os.SCHED_OTHER
        if not ask(
            "priority", lambda thread: os.sched_setscheduler(thread, policy, os.sched_param(priority))
        ):
            priority = 0
        if settings.wait == "economy" and self._role == "plant" and period_ns:
            clock.stay_awake(min(ECONOMY_LEAD_NS, period_ns // 2), ECONOMY_POLL_NS, 0, not priority)
        elif not polls:
            clock.stay_awake(0, 0, 0, True)
        elif priority:
            clock.stay_awake(LEAD_NS, min(POLL_NS, period_ns // 2), period_ns // 12 + 20_000, False)
        else:
            clock.stay_awake(LEAD_NS, POLL_NS, 0, True)
        clock.yield_gap_ns = ALONE_YIELD_GAP_NS * (
            datagrams and has_room and has_core and polls and not leaves_core
        )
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

    def start_accounting(self) -> None:
        self._started = (time.monotonic(), time.process_time())

    def stop_accounting(self) -> None:
        """Add the whole process's CPU use since the start to `granted`."""
        wall_s, cpu_s = time.monotonic() - self._started[0], time.process_time() - self._started[1]
        self.granted["cpu_percent"] = round(100 * cpu_s / wall_s, 1)

    def _leaves_a_core(self, period_ns: int, live: bool) -> bool:
        """Whether, of only two cores, one is to be left to other work: at a fast rate, or for an operator."""
        if self._settings.wait != "auto" or len(self._cores.usable) != 2 or not period_ns:
            return False
        return live or period_ns < SHORTEST_TWO_CORE_PERIOD_NS or self._cores.is_offered(OPERATED)

    def _take_seat(self, leaves_core: bool, live: bool) -> None:
        """To leave a core, or for economy, the plant invites the controller to its own."""
        wait = self._settings.wait
        shares = wait == "economy" or (leaves_core and not self._may_hog)
        if self._cpu is None and shares and self._role == "controller":
            self._cpu = self._cores.join(wait)
            self._has_seat = self._is_guest = self._cpu is not None
        if self._cpu is None and wait == "economy" and self._role == "plant":
            self._cpu = self._others_cpu
        if self._cpu is None:
            self._cpu = self._cores.claim_best(self._others_cpu)
            self._has_seat = self._cpu is not None
        if self._cpu is not None and shares and self._role == "plant":
            self._cores.invite(self._cpu, wait)
            if leaves_core and live:
                self._cores.invite(self._cpu, OPERATED)

    def _keep_cores_awake(self) -> bool:
        """While the file is open, Linux uses no idle state that takes time to leave."""
        if not self._wakeful:
            with suppress(OSError):
                self._held.callback(os.close, request := os.open(WAKE_UP_LATENCY, os.O_WRONLY))
                self._wakeful = os.write(request, bytes(4)) == 4
        return self._wakeful
