"""Judges a machine's facts, and says how to mend each shortfall."""

from typing import NamedTuple

from fcs.realtime.probe import Facts
from hil.bench.cases import Measured

TIMER_LIMIT_US = 100
LIMITS_FILE = "/etc/security/limits.d/fcs.conf"


class Finding(NamedTuple):
    check: str
    found: str
    fix: str | None  # None: it is fine


def examine(facts: Facts) -> list[Finding]:
    models = ("PREEMPT_RT", "PREEMPT_DYNAMIC", "PREEMPT")
    preemption = next((model for model in models if model in facts.kernel_build.split()), "no preemption")
    lock = "unlimited" if facts.memory_lock_limit < 0 else f"{facts.memory_lock_limit / 2**20:g} MB"
    quota = f", with a quota of {facts.cpu_quota:g}" if facts.cpu_quota else ""

    def granted(name: str) -> str:
        return "refused" if name in facts.refused else "granted"

    checks = [
        (
            "kernel preemption",
            f"{preemption} ({facts.kernel})",
            preemption == "PREEMPT_RT",
            "for a bounded worst case, boot a PREEMPT_RT kernel (Debian: linux-image-rt-arm64 or -amd64)",
        ),
        (
            "real-time priority",
            f"{granted('priority')}; limit {facts.priority_limit}",
            "priority" not in facts.refused,
            f"add the line 'USER - rtprio 98' to {LIMITS_FILE} and log in again",
        ),
        (
            "locked memory",
            f"{granted('lock_memory')}; limit {lock}",
            "lock_memory" not in facts.refused,
            f"add the line 'USER - memlock unlimited' to {LIMITS_FILE} and log in again",
        ),
        (
            "real-time throttling",
            f"{facts.throttled_share:.0%} of each second" if facts.throttled_share else "off",
            facts.throttled_share < 0.0501,  # the loop rests for longer than the stock 5%
            "run: sysctl kernel.sched_rt_runtime_us=950000",
        ),
        (
            "CPU governor",
            ", ".join(facts.governors) or "none; the frequency is not Linux's to set",
            set(facts.governors) <= {"performance"},
            "run: echo performance | sudo tee /sys/devices/system/cpu/cpu*/cpufreq/scaling_governor",
        ),
        (
            "cores",
            f"{facts.cores}{quota}",
            min(facts.cores, facts.cpu_quota or facts.cores) >= 2,
            "allow two whole cores; with fewer the loop sleeps rather than polls, which is slower",
        ),
        (
            "isolated cores",
            facts.isolated or "none",
            bool(facts.isolated),
            "with a core to spare, boot with isolcpus=N and set realtime.controller_cpu or plant_cpu to N",
        ),
        (
            "timer latency",
            f"p99 {facts.timer_p99_us:.0f} us, max {facts.timer_max_us:.0f} us",
            facts.timer_p99_us < TIMER_LIMIT_US,
            "mend the findings above, stop other busy programs, and prefer bare metal to a virtual machine",
        ),
    ]
    return [Finding(check, found, None if fine else fix) for check, found, fine, fix in checks]


def examine_link(measured: Measured) -> list[Finding]:
    """From a flight at the default rate."""
    found = "round trip p50 {p50} us, p99 {p99} us".format_map(
        {name: round(value or 0) for name, value in measured.figures["round_trip_us"].items()}
    )
    found += f"; {measured.untimely:.2%} misses and slips at {measured.case.title()}"
    fix = "use a direct wired link, or a lower rate_hz or larger delay_ticks, as hil bench recommends"
    findings = [Finding("link", found, None if measured.holds else fix)]
    if measured.case.transport != "ipc":
        floors = [(side or {}).get("retransmit_floor_us") for side in measured.realtime.values()]
        fix = "use Linux 6.15 or newer at both ends, or on each run: ip route change ROUTE rto_min 5ms"
        found = " and ".join(
            f"{floor / 1000:g} ms" if floor else "the route's, 200 ms unless set" for floor in floors
        )
        findings.append(Finding("TCP retransmission floor", found, None if all(floors) else fix))
    return findings
