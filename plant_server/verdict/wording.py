"""Events and summaries in words, for the terminal."""

from typing import Any

TIMING_TITLES = {
    "round_trip_us": "round trip",
    "release_lateness_us": "release lateness",
    "execution_us": "controller step",
}


def news(event: dict[str, Any]) -> str | None:
    if event["event"] != "open":
        return event.get("text")
    places = {"listening at": event.get("endpoint"), "telemetry at": event["telemetry"]}
    return "; ".join(f"{title} {place}" for title, place in places.items() if place)


def describe(summary: dict[str, Any]) -> list[str]:
    """Every line but the verdict."""
    if "ticks" not in summary:
        return []
    tracking, timing, ticks = summary["tracking"], summary["timing"], summary["ticks"]
    flown = f"{ticks / summary['rate_hz']:.10g} s, {ticks:,} ticks at {summary['rate_hz']:g} Hz"
    lines = {
        "flight": f"{flown}, {summary['mode']}, law {summary['law']}",
        "speed error": "peak {velocity_peak_ft_s:.4g} ft/s, final {velocity_final_ft_s:.2g}".format(
            **tracking
        ),
        "altitude error": "peak {altitude_peak_ft:.4g} ft, final {altitude_final_ft:.2g}".format(**tracking),
    }
    for key, title in TIMING_TITLES.items():
        if timing[key]["max"] is not None:
            lines[title] = "p50 {p50:.1f}, p99 {p99:.1f}, p99.9 {p999:.1f}, max {max:.1f} us".format(
                **timing[key]
            )
    if summary["mode"] != "inprocess":
        lines["deadlines"] = "{missed_deadlines} missed, {slips} slips, {freezes} freezes".format(**timing)
    for side, drops in summary.get("dropped", {}).items():
        if counted := [f"{count} {kind}" for kind, count in (drops or {}).items() if count]:
            lines[f"{side} dropped"] = ", ".join(counted)
    for side, granted in summary.get("realtime", {}).items():
        if granted:
            lines[side] = _scheduling(granted)
    if dropped := summary["record"]["dropped_rows"]:
        cause = "could not take" if summary["record"]["write_failed"] else "was too slow for"
        lines["record"] = f"incomplete: the disk {cause} {dropped:,} rows"
    lines["trajectory"] = summary["trajectory_sha256"]
    return [f"{title:<19}{text}" for title, text in lines.items()]


def verdict(summary: dict[str, Any]) -> str:
    return "\n  ".join([summary["verdict"].upper(), *summary["reasons"]])


def _scheduling(granted: dict[str, Any]) -> str:
    parts = [
        "any core" if granted.get("cpu") is None else f"core {granted['cpu']}",
        f"SCHED_FIFO {granted['priority']}" if granted.get("priority") else "normal priority",
        f"waits by {granted.get('wait')}",
        f"{granted['cpu_percent']}% CPU" if "cpu_percent" in granted else "",
        f"not granted: {granted['refused']}".replace("'", "") if granted.get("refused") else "",
    ]
    return ", ".join(filter(None, parts))
