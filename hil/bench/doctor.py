"""Checks a machine's real-time configuration, and says how to fix each problem."""

from typing import NamedTuple

from fcs.realtime.probe import Facts
from hil.bench.cases import Measured

TIMER_LIMIT_US = 100
LIMITS_FILE = "/etc/security/limits.d/fcs.conf"
NO_BUDGET = (
    "this control group has no real-time budget: raise its cpu.rt_runtime_us (Docker: --cpu-rt-runtime), "
    "or run in the root group; in a user namespace, have the host grant rtprio"
)
LESS_THROTTLING = (
    "run: sysctl kernel.sched_rt_runtime_us=950000; from Linux 6.12 on, also write 50000000 to "
    "/sys/kernel/debug/sched/fair_server/cpu*/runtime"
)


class Finding(NamedTuple):
    check: str
    found: str
    fix: str | None  # None: it is fine


def examine(facts: Facts) -> list[Finding]:
    models = ("PREEMPT_RT", "PREEMPT_DYNAMIC", "PREEMPT")
    preemption = next((model for model in models if model in facts.kernel_build.split()), "no preemption")
    lock = "unlimited" if facts.memory_lock_limit < 0 else f"{facts.memory_lock_limit / 2**20:g} MB"
    quota = f", with a quota of {facts.cpu_quota:g}" if facts.cpu_quota else ""

    throttling = (
        f"{1000 * facts.throttled_share:.0f} ms in each second, and the loop rests for 83 ms"
        if facts.throttled_share
        else "none seen"
    )
    if facts.throttled_share is None:
        throttling = "not measured, since it needs real-time priority"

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
            NO_BUDGET
            if facts.no_real_time_budget
            else f"add the line 'USER - rtprio 98' to {LIMITS_FILE} and log in again",
        ),
        (
            "locked memory",
            f"{granted('lock_memory')}; limit {lock}",
            "lock_memory" not in facts.refused,
            f"add the line 'USER - memlock unlimited' to {LIMITS_FILE} and log in again",
        ),
        (
            "real-time throttling",
            throttling,
            # The loop rests for 1/12 of each second; Linux's default is 5%.
            (facts.throttled_share or 0) < 1 / 12,
            LESS_THROTTLING,
        ),
        (
            "CPU governor",
            ", ".join(facts.governors) or "none; Linux does not control the frequency",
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
            "with a core to spare, boot with isolcpus=N; an isolated core is chosen first",
        ),
        (
            "timer latency",
            f"p99 {facts.timer_p99_us:.0f} us, max {facts.timer_max_us:.0f} us",
            facts.timer_p99_us < TIMER_LIMIT_US,
            "fix the findings above, stop other busy programs, and prefer bare metal to a virtual machine",
        ),
    ]
    return [Finding(check, found, None if fine else fix) for check, found, fine, fix in checks]


def examine_link(measured: Measured) -> list[Finding]:
    """Judge the link from a flight at the default rate."""
    found = "round trip p50 {p50} us, p99 {p99} us".format_map(
        {name: round(value or 0) for name, value in measured.figures["round_trip_us"].items()}
    )
    found += f"; {measured.untimely:.2%} misses and slips at {measured.case.title()}"
    fix = "use a direct wired link, or the rate_hz, delay_ticks and frames that hil bench recommends"
    findings = [Finding("link", found, None if measured.holds else fix)]
    if measured.case.transport != "ipc":
        floors = [(side or {}).get("retransmit_floor_us") for side in measured.realtime.values()]
        fix = "use Linux 6.15 or newer at both ends, or on each run: ip route change ROUTE rto_min 5ms"
        found = " and ".join(
            f"{floor / 1000:g} ms" if floor else "the route's, 200 ms unless set" for floor in floors
        )
        findings.append(Finding("TCP retransmission floor", found, None if all(floors) else fix))
    return findings
