"""The limits that every flight is held to."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from fcs.signals import SIGNALS, Signal, in_degrees
from plant_server.record.summary import Checked, Oscillation, Summary
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import Scenario
from plant_server.verdict import oscillation, wording

LEFT = "left the envelope"


class Check(NamedTuple):
    what: str
    limit: str
    found: str
    reasons: list[str]  # empty if the limit was met


def departure(plan: Plan, tick: int, name: str, value: float) -> str:
    """Describe how the vehicle left its envelope."""
    when = f"{LEFT} at {tick / plan.scenario.rate_hz:.10g} s"
    if not math.isfinite(value):
        return f"{when}: {name} is {value}"
    signal = _bounded(name)
    low, high = (signal.scale * end for end in plan.vehicle.bounds()[name])
    return f"{when}: {signal.name} = {signal.scale * value:.8g} is outside [{low:g}, {high:g}]"


def envelope(plan: Plan, summary: Summary) -> Check:
    """Report the envelope check. The flight itself makes that check, and ends if it fails."""
    bounds = [(_bounded(name), ends) for name, ends in plan.vehicle.bounds().items()]
    limit = ", ".join(
        f"{signal.label} {signal.scale * low:,g} to {signal.scale * high:,g} {signal.unit}".strip()
        for signal, (low, high) in bounds
    )
    reasons = [reason for reason in summary.reasons if reason.startswith(LEFT)]
    return Check("envelope", limit, "".join(reasons), reasons)


def _bounded(name: str) -> Signal:
    """Return the signal for a bounded quantity, or a stand-in for a table input such as Mach number."""
    return SIGNALS.get(in_degrees(name), Signal(name, "", name))


def broken(scenario: Scenario, summary: Summary) -> Iterator[str]:
    """A reason for each limit or requirement that the flight broke."""
    yield from (reason for check in checks(scenario, summary) for reason in check.reasons)
    yield from map(_requirement, filter(lambda checked: not checked.passed, summary.requirements or ()))


def checks(scenario: Scenario, summary: Summary) -> Iterator[Check]:
    """Yield a check for each limit that applied to the flight. Fewer apply to a run of format 1."""
    yield from _law(scenario, summary)
    if summary.oscillations is not None and (amplitudes := oscillation.limits(scenario)):
        allowed = ", ".join(_amount(SIGNALS[name], limit) for name, limit in amplitudes.items())
        reasons = [_oscillation(scenario, summary.oscillations)] if summary.oscillations else []
        found = ", ".join(_amount(SIGNALS[one.signal], one.amplitude) for one in summary.oscillations)
        yield Check(
            "oscillation",
            f"none that grows, and no steady one larger than: {allowed}",
            found or "none",
            reasons,
        )
    yield from _tracking(scenario, summary)
    if summary.mode != "inprocess" or summary.timing.missed_deadlines or summary.timing.freezes:
        yield _deadlines(scenario, summary)
        yield _freezes(scenario, summary)


def _amount(signal: Signal, amplitude: float) -> str:
    return f"{signal.label} +-{amplitude:.3g} {signal.unit}".strip()


def _law(scenario: Scenario, summary: Summary) -> Iterator[Check]:
    answers, allowed = summary.answers, scenario.limits.rejected_commands
    if not answers:
        return
    lacking = ", ".join(answers.waiting_for)
    reasons = [f"the law never engaged: it had no valid {lacking}"] if lacking else []
    yield Check("the law engages", "before the end", "", reasons)
    reasons = []
    if answers.rejected > allowed:
        reasons.append(
            f"{answers.rejected:,} commands were rejected as not finite, of {allowed} allowed; "
            f"the first at {answers.first_rejected_s:.10g} s"
        )
    yield Check("commands that are not finite", f"at most {allowed}", f"{answers.rejected:,}", reasons)


def _oscillation(scenario: Scenario, found: list[Oscillation]) -> str:
    """Describe the oscillation that is largest relative to its limit."""
    limits = oscillation.limits(scenario)
    worst = max(found, key=lambda one: one.amplitude / limits[one.signal])
    signal, kind = SIGNALS[worst.signal], "a growing oscillation" if worst.growing else "a limit cycle"
    size = f"{worst.amplitude:.3g} {signal.unit}".strip()
    return (
        f"{kind} at {worst.frequency_hz:.3g} Hz from {worst.start_s:.1f} s: {signal.label} swings by +-{size}"
    )


def _requirement(checked: Checked) -> str:
    return f"requirement {checked.name!r} is not met: {wording.outcome(checked)}"


def _tracking(scenario: Scenario, summary: Summary) -> Iterator[Check]:
    limits, tracking = scenario.limits, summary.tracking
    for what, unit, error, limit in (
        ("peak speed error", "ft/s", tracking.velocity_peak_ft_s, limits.velocity_peak_ft_s),
        ("peak altitude error", "ft", tracking.altitude_peak_ft, limits.altitude_peak_ft),
    ):
        found, bound = f"{error:.4g} {unit}", f"under {limit:g} {unit}"
        yield Check(
            what,
            bound,
            found,
            [f"the {what}, {found}, is not {bound}"] if error and not error < limit else [],
        )


def _deadlines(scenario: Scenario, summary: Summary) -> Check:
    allowed, timing, reasons = scenario.limits.miss_and_slip_fraction, summary.timing, []
    lost_ticks = round((timing.lost_s or 0) * scenario.rate_hz)
    missed, ticks = timing.missed_deadlines, summary.ticks
    if summary.branch and summary.mode == "realtime":  # a branch is paced only from its branch point
        missed, ticks = missed - summary.branch.missed_deadlines, ticks - summary.branch.tick
    if timing.pauses:  # the frames on either side of a pause have no deadline
        ticks = max(0, ticks - 2 * timing.pauses)
        if not ticks and summary.ticks == scenario.ticks and allowed < 1:
            reasons.append("every tick was next to a pause, so none was held to its deadline")
    untimely = missed + max(timing.slips, lost_ticks)
    if untimely and not untimely < allowed * max(ticks, 1):
        lost = (
            f", which lost {timing.lost_s:.3g} s or {lost_ticks} ticks," if lost_ticks > timing.slips else ""
        )
        reasons.append(
            f"{missed} misses and {timing.slips} slips{lost} in {ticks} ticks "
            f"are not under {100 * allowed:g}%"
        )
    found = f"{100 * untimely / max(ticks, 1):.3g}%"
    return Check("misses and slips", f"under {100 * allowed:g}% of ticks", found, reasons)


def _freezes(scenario: Scenario, summary: Summary) -> Check:
    allowed, timing, reasons = scenario.limits.freezes, summary.timing, []
    count = timing.freezes + (timing.stalls or 0)
    if count > allowed and timing.freezes:
        reasons.append(f"the controller went silent: {timing.freezes} freezes, of {allowed} allowed")
    if count > allowed and timing.stalls:
        reasons.append(
            f"the plant stalled: {timing.stalls} slips longer than link.hold_s count as freezes, "
            f"of {allowed} allowed; {timing.lost_s:.3g} s were lost"
        )
    return Check("freezes", f"at most {allowed}", f"{count:,}", reasons)
