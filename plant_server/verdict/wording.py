"""Events and summaries in words, for the terminal."""

from typing import Any

from fcs.signals import SIGNALS, TIMINGS
from plant_server.record.events import Notice, Open, Progress
from plant_server.record.summary import Checked, Percentiles, Summary, Verdict

TITLE_WIDTH = 19
MOST_LISTED = 8


def notice_text(notice: Notice) -> str | None:
    """Return the text to show the user for `notice`, if any."""
    if isinstance(notice, Open):
        places = {"listening at": notice.endpoint, "telemetry at": notice.telemetry}
        return "; ".join(f"{title} {place}" for title, place in places.items() if place)
    return getattr(notice, "text", None)


def status(progress: Progress) -> str:
    speed, altitude = progress.errors
    errors = f"error {speed:.3f} ft/s {altitude:.3f} ft"
    return f"{progress.time_s:.1f} s, {errors}, {progress.missed} missed, {progress.slips} slips"


def describe(summary: Verdict) -> dict[str, str]:
    """The figures of a flight, by title."""
    if not isinstance(summary, Summary):
        return {}
    tracking, timing, ticks = summary.tracking, summary.timing, summary.ticks
    flown = f"{ticks / summary.rate_hz:.10g} s, {ticks:,} ticks at {summary.rate_hz:g} Hz"
    link = f" with {summary.frames} frames" if summary.frames else ""
    lines = {
        "flight": f"{flown}, {summary.mode}{link}, law {summary.law}",
        "speed error": _error(tracking.velocity_peak_ft_s, "ft/s", tracking.velocity_final_ft_s),
        "altitude error": _error(tracking.altitude_peak_ft, "ft", tracking.altitude_final_ft),
    }
    if summary.branch:
        lines["branched"] = f"from {summary.branch.parent} at {summary.branch.tick / summary.rate_hz:.10g} s"
    if summary.changes:
        lines["live changes"] = f"{summary.changes:,}"
    if summary.law_sha256:
        lines["law's hash"] = summary.law_sha256[:16]
    if summary.effort:
        lines["elevator rate"] = f"RMS {summary.effort.elevator_rate_rms_deg_s:.3g} deg/s"
    for name in TIMINGS:
        if text := _percentiles(getattr(timing, name)):
            lines[SIGNALS[name].label] = text
    if summary.mode != "inprocess" or timing.missed_deadlines or timing.freezes:
        lines["deadlines"] = (
            f"{timing.missed_deadlines} missed, {timing.slips} slips, {timing.freezes} freezes"
        )
    if timing.lost_s:
        lines["time lost"] = f"{timing.lost_s:.3g} s in slips"
    if summary.answers and summary.answers.rejected:
        lines["rejected"] = f"{summary.answers.rejected:,} commands that were not finite"
    if summary.answers and summary.answers.waiting_ticks:
        lines["not engaged"] = f"for {summary.answers.waiting_ticks:,} ticks"
    lines |= cut_off(summary.commands_cut_off or [])
    for side, drops in (summary.dropped or {}).items():
        if counted := [f"{count} {kind}" for kind, count in (drops or {}).items() if count]:
            lines[f"{side} dropped"] = ", ".join(counted)
    for side, granted in (summary.realtime or {}).items():
        if granted:
            lines[side] = _scheduling(granted)
    if dropped := summary.record.dropped_rows:
        cause = "could not take" if summary.record.write_failed else "was too slow for"
        lines["record"] = f"incomplete: the disk {cause} {dropped:,} rows"
    return lines | {"trajectory": summary.trajectory_sha256}


def cut_off(commands: list[dict[str, float]]) -> dict[str, str]:
    times = ", ".join(f"{command['at_s']:.10g}" for command in commands[:MOST_LISTED])
    more = ", ..." * (len(commands) > MOST_LISTED)
    return {"commands cut off": f"{len(commands)}, at {times}{more} s"} if commands else {}


def aligned(lines: dict[str, str]) -> str:
    return "\n".join(f"{title:<{TITLE_WIDTH}}{text}" for title, text in lines.items())


def requirements(summary: Verdict) -> list[str]:
    """Return one line of text for each requirement."""
    checks = summary.requirements or [] if isinstance(summary, Summary) else []
    return [
        aligned(
            {"requirement " + ("met" if checked.passed else "FAILED"): f"{checked.name}: {outcome(checked)}"}
        )
        for checked in checks
    ]


def outcome(checked: Checked) -> str:
    """Describe a requirement's worst value, time, margin and limit."""
    unit = f" {checked.unit}".rstrip()
    at = "" if checked.at_s is None else f" at {checked.at_s:.10g} s"
    if checked.worst is None or checked.margin is None:
        found = f"{checked.note}{at}"
    else:
        worst = f"{checked.worst:.6g}{unit}"
        found = {
            "value": f"worst {worst}{at}",
            "rms": f"RMS {worst}, peak{at}",
            "settling": f"settled after {worst},{at}",
        }[checked.measure]
        found += f", margin {checked.margin:.3g}{unit}" + (f", but {checked.note}" if checked.note else "")
    return f"{found} ({checked.signal}: {checked.limit})"


def verdict(summary: Verdict) -> str:
    return "\n  ".join([summary.verdict.upper(), *summary.reasons])


def _error(peak: float, unit: str, final: float) -> str:
    return f"peak {peak:.4g} {unit}, final {final:.2g}"


def _percentiles(figures: Percentiles) -> str | None:
    named = {"p50": figures.p50, "p99": figures.p99, "p99.9": figures.p999, "max": figures.max}
    measured = [f"{name} {value:.1f}" for name, value in named.items() if value is not None]
    return f"{', '.join(measured)} us" if measured else None


def _scheduling(granted: dict[str, Any]) -> str:
    parts = [
        "any core" if granted.get("cpu") is None else f"core {granted['cpu']}",
        f"SCHED_FIFO {granted['priority']}" if granted.get("priority") else "normal priority",
        f"waits by {granted.get('wait')}",
        f"{granted['cpu_percent']}% CPU" if "cpu_percent" in granted else "",
        f"not granted: {granted['refused']}".replace("'", "") if granted.get("refused") else "",
    ]
    return ", ".join(filter(None, parts))
