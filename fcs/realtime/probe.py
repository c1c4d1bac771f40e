"""The facts about a machine that `hil doctor` judges. `fcs --probe` prints them on a target."""

import math
import os
import platform
import resource
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import msgspec

from fcs.realtime import machine
from fcs.realtime.clock import Clock, oversleep_ns
from fcs.realtime.machine import read_setting
from fcs.realtime.placement import Cores
from fcs.realtime.scheduling import Realtime, Scheduler

TIMER_SAMPLES = 1000
SPIN_S = 2.1  # longer than two of the kernel's throttling periods
LEAST_THROTTLE_S = 0.015  # a shorter stall is treated as jitter, not throttling
BUSY = "import signal\nsignal.alarm(10)\nprint(flush=True)\nwhile True: pass"  # it cannot outlive us for long


class Facts(msgspec.Struct):
    cpu: str
    cores: int
    cpu_quota: float | None
    kernel: str
    kernel_build: str
    refused: list[str]  # the real-time settings of a default flight that this machine refused
    priority_limit: int
    memory_lock_limit: int  # bytes; -1 for none
    throttled_share: float | None  # of each second, for a real-time thread; None if SCHED_FIFO was refused
    governors: list[str]
    isolated: str
    timer_p99_us: float
    timer_max_us: float
    no_real_time_budget: bool = False  # it is the control group that refuses SCHED_FIFO


def gather() -> Facts:
    with ThreadPoolExecutor(1) as pool:  # scheduling settings stay with a thread, so use a temporary one
        refused, lateness_ns, stall_s = pool.submit(_try_real_time).result()
    priority_limit = resource.getrlimit(resource.RLIMIT_RTPRIO)[0]
    entitled = machine.may_set_any_priority() or not 0 <= priority_limit < Realtime().priority
    governors = Path("/sys/devices/system/cpu").glob("cpu[0-9]*/cpufreq/scaling_governor")
    quota = machine.cpu_quota()
    return Facts(
        machine.cpu_model(),
        len(Cores(os.sched_getaffinity(0)).usable),
        quota if math.isfinite(quota) else None,
        platform.release(),
        platform.version(),
        refused,
        priority_limit,
        resource.getrlimit(resource.RLIMIT_MEMLOCK)[0],
        stall_s,
        sorted({read_setting(path) or "unknown" for path in governors}),
        read_setting("/sys/devices/system/cpu/isolated") or "",
        lateness_ns[len(lateness_ns) * 99 // 100] / 1000,
        lateness_ns[-1] / 1000,
        "priority" in refused and (entitled or machine.lacks_real_time_budget()),
    )


def _try_real_time() -> tuple[list[str], list[int], float | None]:
    clock = Clock()
    with closing(Scheduler(Realtime(wait="sleep"), "controller", set())) as scheduler:
        scheduler.apply(clock, 0.001)
        lateness_ns = sorted(oversleep_ns(clock, 1_000_000) for _ in range(TIMER_SAMPLES))
        return (
            scheduler.granted["refused"],
            lateness_ns,
            _throttle_s() if scheduler.granted["priority"] else None,
        )


def _throttle_s() -> float:
    """Measure the longest stall of this real-time thread while it spins beside a busy ordinary process.

    No setting reveals this: since Linux 6.12 the fair server throttles it, whatever sched_rt_runtime_us says.
    """
    os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_getparam(0))
    with subprocess.Popen([sys.executable, "-I", "-S", "-c", BUSY], stdout=subprocess.PIPE) as busy:
        assert busy.stdout
        busy.stdout.readline()
        longest_s, last = 0.0, time.monotonic()
        end = last + SPIN_S
        while last < end:
            longest_s, last = max(longest_s, (now := time.monotonic()) - last), now
        busy.kill()
    return round(longest_s, 3) if longest_s > LEAST_THROTTLE_S else 0.0
