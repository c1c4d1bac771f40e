"""The facts about a machine that `hil doctor` judges. `fcs --probe` prints them on a target."""

import math
import os
import platform
import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import msgspec

from fcs.realtime import machine
from fcs.realtime.clock import Clock, oversleep_ns
from fcs.realtime.machine import read_setting
from fcs.realtime.scheduling import Realtime, Scheduler

TIMER_SAMPLES = 1000


class Facts(msgspec.Struct):
    cpu: str
    cores: int
    cpu_quota: float | None
    kernel: str
    kernel_build: str
    refused: list[str]  # of what a default flight asks for
    priority_limit: int
    memory_lock_limit: int  # bytes; -1 for none
    throttled_share: float  # of each second in which real-time threads may not run
    governors: list[str]
    isolated: str
    timer_p99_us: float
    timer_max_us: float


def gather() -> Facts:
    with ThreadPoolExecutor(1) as pool:  # scheduling sticks to a thread
        refused, lateness_ns = pool.submit(_try_real_time).result()
    runtime_us, period_us = (
        int(read_setting(f"/proc/sys/kernel/sched_rt_{name}_us") or -1) for name in ("runtime", "period")
    )
    governors = Path("/sys/devices/system/cpu").glob("cpu[0-9]*/cpufreq/scaling_governor")
    quota = machine.cpu_quota()
    return Facts(
        machine.cpu_model(),
        len(os.sched_getaffinity(0)),
        quota if math.isfinite(quota) else None,
        platform.release(),
        platform.version(),
        refused,
        resource.getrlimit(resource.RLIMIT_RTPRIO)[0],
        resource.getrlimit(resource.RLIMIT_MEMLOCK)[0],
        0.0 if runtime_us < 0 else 1 - runtime_us / period_us,
        sorted({read_setting(path) or "unknown" for path in governors}),
        read_setting("/sys/devices/system/cpu/isolated") or "",
        lateness_ns[len(lateness_ns) * 99 // 100] / 1000,
        lateness_ns[-1] / 1000,
    )


def _try_real_time() -> tuple[list[str], list[int]]:
    clock = Clock()
    with closing(Scheduler(Realtime(wait="sleep"), "controller", set())) as scheduler:
        scheduler.apply(clock, 0.001)
        return scheduler.granted["refused"], sorted(
            oversleep_ns(clock, 1_000_000) for _ in range(TIMER_SAMPLES)
        )
