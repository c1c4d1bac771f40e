"""What this Linux machine allows a real-time process."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

GROUPS, GROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def read_setting(path: str | Path) -> str | None:
    """A file of /proc or /sys, or None where this kernel has none."""
    try:
        return Path(path).read_text().strip()
    except OSError:
        return None


def cpu_model() -> str:
    named = re.search(r"^(?:model name|Model)\s*: (.*)", read_setting("/proc/cpuinfo") or "", re.MULTILINE)
    return f"{named[1]} ({os.uname().machine})" if named else os.uname().machine


def cpu_quota(groups: Path = GROUPS, root: Path = GROUP_ROOT) -> float:
    """The tightest CPU quota of this process's control groups and their parents, in cores."""
    quota = math.inf
    for folder in _group_folders(groups, root):
        limit = read_setting(folder / "cpu.max") or " ".join(
            read_setting(folder / f"cpu.cfs_{name}_us") or "max" for name in ("quota", "period")
        )
        allowed_us, period_us = limit.split()
        if allowed_us.isdigit():
            quota = min(quota, int(allowed_us) / int(period_us))
    return quota


def lacks_real_time_budget(groups: Path = GROUPS, root: Path = GROUP_ROOT) -> bool:
    """Return whether a control group denies SCHED_FIFO, even to root. Only cgroup v1 shows this."""
    return any(read_setting(folder / "cpu.rt_runtime_us") == "0" for folder in _group_folders(groups, root))


def may_set_any_priority() -> bool:
    """Return whether this process has CAP_SYS_NICE."""
    capabilities = re.search(r"^CapEff:\s*(\w+)", read_setting("/proc/self/status") or "", re.MULTILINE)
    return bool(capabilities and int(capabilities[1], 16) >> 23 & 1)


def _group_folders(groups: Path, root: Path) -> Iterator[Path]:
    for line in (read_setting(groups) or "").splitlines():
        _, controllers, group = line.split(":", 2)
        relative = Path(group.lstrip("/"))
        yield from (root / controllers / level for level in (relative, *relative.parents))
