"""Asks Linux for real-time treatment of a tick thread, and records what was granted."""

import ctypes
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, Literal

from msgspec import Meta

from fcs.errors import InputError
from fcs.realtime import machine
from fcs.realtime.clock import Clock
from fcs.tables import Table

PR_SET_NAME, PR_SET_TIMERSLACK = 15, 29
MCL_CURRENT, MCL_ONFAULT = 1, 4

LEAD_NS = 1_000_000
POLL_NS = 300_000
SHORTEST_RESTING_PERIOD_NS = 200_000
SHARING_NS = range(120_000, 1_000_000)  # periods

Role = Literal["plant", "controller"]
Cpu = Annotated[int, Meta(ge=0, le=8191)]


class Realtime(Table, frozen=True):
    wait: Literal["auto", "poll", "sleep"] = "auto"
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
        self._allowed = os.sched_getaffinity(0)
        self._claim = socket.socket(socket.AF_UNIX)
        self._cpu = settings.plant_cpu if role == "plant" else settings.controller_cpu
        self.granted: dict[str, Any] = {}
        self.start_accounting()

    def close(self) -> None:
        self._claim.close()

    def apply(self, clock: Clock, period_s: float | None) -> None:
        """Call from the tick thread. Lockstep has no period."""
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

        if self._cpu is None and settings.pin:
            # If both of two cores poll, all other work interrupts a tick, and fast rates miss. So there the
            # controller joins the plant on its core: a slower round trip, but no stalls.
            joins = self._role == "controller" and not self._may_hog and period_ns in SHARING_NS
            self._cpu = self._claim_cpu("guest" if joins and len(self._allowed) == 2 else "owner")
        cpu = self._cpu
        pinned = cpu is not None and ask("pin", lambda thread: os.sched_setaffinity(thread, {cpu}))
        if cpu is None and settings.pin:
            refused.append("pin")
        # Polling needs a core for each process, and the right to keep both busy.
        spare = (pinned or not settings.pin) and min(len(self._allowed), machine.cpu_quota()) >= 2
        polls = settings.wait == "poll" or (settings.wait == "auto" and spare)
        # The kernel stops a SCHED_FIFO thread that hardly sleeps for 50 ms in every second.
        can_rest = period_ns >= SHORTEST_RESTING_PERIOD_NS or (period_ns and not polls)
        priority = settings.priority if can_rest else 0
        if self._may_hog and priority and not polls:
            priority -= 1  # it may be sharing the plant's core
        policy = os.SCHED_FIFO if priority else os.SCHED_OTHER
        if not ask(
            "priority", lambda thread: os.sched_setscheduler(thread, policy, os.sched_param(priority))
        ):
            priority = 0
        if not polls:
            clock.stay_awake(0, 0, 0, True)
        elif priority:
            clock.stay_awake(LEAD_NS, min(POLL_NS, period_ns // 2), period_ns // 12 + 20_000, False)
        else:
            clock.stay_awake(LEAD_NS, POLL_NS, 0, True)
        # Not MCL_FUTURE: under a small limit that succeeds, and a later allocation fails.
        locks = settings.lock_memory and period_s is not None
        if locks and libc.mlockall(MCL_CURRENT | MCL_ONFAULT):
            refused.append("lock_memory")
        self.granted |= {
            "cpu": cpu if pinned else None,
            "priority": priority,
            "wait": "poll" if polls else "sleep",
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

    def _claim_cpu(self, seat: str) -> int | None:
        """The highest core on which nobody holds that seat; interrupts favour the low ones."""
        for cpu in sorted(self._allowed, reverse=True):
            with suppress(OSError):
                self._claim.bind(f"\0fahv-hil/cpu{cpu}/{seat}")  # the kernel frees the name when we die
                return cpu
        return None
