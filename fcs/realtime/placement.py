"""Chooses a core for a tick thread, and keeps the other flights on this machine off it."""

import os
import socket
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from fcs.realtime.machine import read_setting

DEVICES = Path("/sys/devices")
NAMES = "\0fahv-hil/"  # abstract sockets, one for each claim
FAST = 0.85  # a fast core has this fraction of the top speed; cores of one kind differ by less

T = TypeVar("T")


class CoreOffer(NamedTuple):
    """What a plant that wants to share its core tells its controller."""

    wait: str
    cpu: int | None
    priority: int  # the priority at which the plant polls, or 0
    live: bool  # if set, a controller on the other core must leave it free for the operator between frames


def cpu_list(text: str | None) -> set[int]:
    """Parse a Linux CPU list, such as 0-3,8."""
    ranges = (part.partition("-") for part in (text or "").split(",") if part[:1].isdigit())
    return {cpu for first, _, last in ranges for cpu in range(int(first), int(last or first) + 1)}


class Cores:
    def __init__(self, affinity: set[int], devices: Path = DEVICES) -> None:
        self._devices = devices
        self._claims, self._offered = ExitStack(), ExitStack()
        isolated, online = (cpu_list(self._read(name)) for name in ("isolated", "online"))
        # Isolated cores are missing from the default affinity, so add them unless the user has narrowed it.
        self.usable = affinity | (
            set(filter(_may_run_on, isolated)) if affinity >= online - isolated else set()
        )
        speeds = {cpu: self._speed(cpu) for cpu in self.usable}
        efficient = cpu_list(read_setting(devices / "cpu_atom/cpus"))
        slow = efficient | {cpu for cpu, speed in speeds.items() if speed < FAST * max(speeds.values())}
        # Prefer high-numbered cores, since interrupts favour the low ones.
        self.ranked = sorted(self.usable, key=lambda cpu: (cpu not in isolated, cpu in slow, -cpu))

    def close(self) -> None:
        """Give up every claim. New ones can be made afterwards."""
        self._claims.close()
        self._offered.close()

    def claim(self, cpu: int) -> bool:
        """Claim `cpu`. Return False if another process has claimed it."""
        self._hold(self._core_name(cpu))
        return self._hold(f"cpu{cpu}/owner")

    def claim_best(self, spared: int | None) -> int | None:
        """Claim a whole free core, or else a free hyper-thread, avoiding the other side's CPU `spared`."""
        shared = set() if spared is None else self._threads(spared)
        whole = [cpu for cpu in self.ranked if cpu not in shared and not _is_held(self._core_name(cpu))]
        return next(
            (cpu for cpu in whole + self.ranked if cpu != spared and self._is_free(cpu) and self.claim(cpu)),
            None,
        )

    def offer(self, session: int, offer: CoreOffer) -> None:
        """Replace the published offer. Only this session's controller on this machine can find it."""
        self._offered.close()
        for key, value in offer._asdict().items():
            self._hold(f"session{session}/{key}={value}", self._offered)

    def offer_of(self, session: int) -> CoreOffer | None:
        def held(key: str, values: Iterable[T]) -> T | None:
            return next((value for value in values if _is_held(f"session{session}/{key}={value}")), None)

        if wait := held("wait", ("auto", "economy")):
            return CoreOffer(
                wait, held("cpu", self.ranked), held("priority", range(100)) or 0, bool(held("live", [True]))
            )
        return None

    def _core_name(self, cpu: int) -> str:
        """Return a name that all hyper-threads of a core share."""
        return f"core{min(self._threads(cpu))}"

    def _is_free(self, cpu: int) -> bool:
        return not _is_held(f"cpu{cpu}/owner")

    def _hold(self, name: str, holder: ExitStack | None = None) -> bool:
        """Bind the abstract socket `name`, and return False if that fails. The kernel frees it on exit."""
        with ExitStack() as stack, suppress(OSError):
            stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)).bind(NAMES + name)
            (holder or self._claims).push(stack.pop_all())
            return True
        return False

    def _read(self, name: str) -> str | None:
        return read_setting(self._devices / "system/cpu" / name)

    def _threads(self, cpu: int) -> set[int]:
        return cpu_list(self._read(f"cpu{cpu}/topology/thread_siblings_list")) or {cpu}

    def _speed(self, cpu: int) -> int:
        return int(
            self._read(f"cpu{cpu}/cpu_capacity") or self._read(f"cpu{cpu}/cpufreq/cpuinfo_max_freq") or 0
        )


def _is_held(name: str) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        return probe.connect_ex(NAMES + name) == 0


def _may_run_on(cpu: int) -> bool:
    """Return whether this process may run on `cpu`, which a cpuset can forbid."""
    before = os.sched_getaffinity(0)
    try:
        os.sched_setaffinity(0, {cpu})
    except OSError:
        return False
    os.sched_setaffinity(0, before)
    return True
