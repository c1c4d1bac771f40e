"""What this Linux machine allows a real-time process."""

import math
import os
import re
from pathlib import Path


def read_setting(path: str | Path) -> str | None:
    """A file of /proc or /sys, or None where this kernel has none."""
    try:
        return Path(path).read_text().strip()
    except OSError:
        return None


def cpu_model() -> str:
    named = re.search(r"^(?:model name|Model)\s*: (.*)", read_setting("/proc/cpuinfo") or "", re.MULTILINE)
    return f"{named[1]} ({os.uname().machine})" if named else os.uname().machine


def cpu_quota(groups: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")) -> float:
    """The tightest CPU quota of this process's control groups and their parents, in cores."""
    quota = math.inf
    for line in (read_setting(groups) or "").splitlines():
        _, controllers, group = line.split(":", 2)
        relative = Path(group.lstrip("/"))
        for level in (relative, *relative.parents):
            folder = root / controllers / level
            limit = read_setting(folder / "cpu.max") or " ".join(
                read_setting(folder / f"cpu.cfs_{name}_us") or "max" for name in ("quota", "period")
            )
            allowed_us, period_us = limit.split()
            if allowed_us.isdigit():
                quota = min(quota, int(allowed_us) / int(period_us))
    return quota
