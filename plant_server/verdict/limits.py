"""The limits that every flight is held to."""

import math
from collections.abc import Iterator

from fcs.signals import SIGNALS
from plant_server.record.summary import Checked, Oscillation, Summary
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import Scenario
from plant_server.verdict import oscillation, wording


def departure(plan: Plan, tick: int, name: str, value: float) -> str:
    """How the vehicle left its envelope."""
    when = f"left the envelope at {tick / plan.scenario.rate_hz:.10g} s"
    if not math.isfinite(value):
        return f"{when}: {name} is {value}"
    low, high = plan.vehicle.bounds()[name]
    if name.endswith("_rad"):
        name, (value, low, high) = name.replace("_rad", "_deg"), map(math.degrees, (value, low, high))
    return f"{when}: {name} = {value:.8g} is outside [{low:g}, {high:g}]"


def broken(scenario: Scenario, summary: Summary) -> Iterator[str]:
    """A reason for each limit that the flight broke."""
    yield from _law(scenario, summary)
    if summary.oscillations:
        yield _oscillation(scenario, summary.oscillations)
    yield from _tracking(scenario, summary)
    yield from _timing(scenario, summary)
    yield from map(_requirement, filter(lambda checked: not checked.passed, summary.requirements or ()))


def _law(scenario: Scenario, summary: Summary) -> Iterator[str]:
    answers, allowed = summary.answers, scenario.limits.rejected_commands
    if answers and answers.waiting_for:
        yield f"the law never engaged: it had no valid {', '.join(answers.waiting_for)}"
    if answers and answers.rejected > allowed:
        yield (
            f"{answers.rejected:,} commands were rejected as not finite, of {allowed} allowed; "
            f"the first at {answers.first_rejected_s:.10g} s"
        )


def _oscillation(scenario: Scenario, found: list[Oscillation]) -> str:
    """In the signal that it moves furthest beyond its limit."""
    limits = oscillation.limits(scenario)
    worst = max(found, key=lambda one: one.amplitude / limits[one.signal])
    signal, kind = SIGNALS[worst.signal], "a growing oscillation" if worst.growing else "a limit cycle"
    size = f"{worst.amplitude:.3g} {signal.unit}".strip()
    return (
        f"{kind} at {worst.frequency_hz:.3g} Hz from {worst.start_s:.1f} s: {signal.label} swings by +-{size}"
    )


def _requirement(checked: Checked) -> str:
    return f"requirement {checked.name!r} is not met: {wording.outcome(checked)}"


def _tracking(scenario: Scenario, summary: Summary) -> Iterator[str]:
    limits, tracking = scenario.limits, summary.tracking
    for what, unit, error, limit in (
        ("speed", "ft/s", tracking.velocity_peak_ft_s, limits.velocity_peak_ft_s),
        ("altitude", "ft", tracking.altitude_peak_ft, limits.altitude_peak_ft),
    ):
        if error and not error < limit:
            yield f"the peak {what} error, {error:.4g} {unit}, is not under {limit:g} {unit}"


def _timing(scenario: Scenario, summary: Summary) -> Iterator[str]:
    limits, timing = scenario.limits, summary.timing
    lost_ticks = round((timing.lost_s or 0) * scenario.rate_hz)
    missed, ticks = timing.missed_deadlines, summary.ticks
    if summary.branch and summary.mode == "realtime":  # it kept to the clock only from there on
        missed, ticks = missed - summary.branch.missed_deadlines, ticks - summary.branch.tick
    if timing.pauses:  # the frames on either side of one have no deadline
        ticks = max(0, ticks - 2 * timing.pauses)
        if not ticks and summary.ticks == scenario.ticks and limits.miss_and_slip_fraction < 1:
            yield "every tick was next to a pause, so none was held to its deadline"
    untimely = missed + max(timing.slips, lost_ticks)
    if untimely and not untimely < limits.miss_and_slip_fraction * max(ticks, 1):
        lost = (
            f", which lost {timing.lost_s:.3g} s or {lost_ticks} ticks," if lost_ticks > timing.slips else ""
        )
        yield (
            f"{missed} misses and {timing.slips} slips{lost} in {ticks} ticks "
            f"are not under {100 * limits.miss_and_slip_fraction:g}%"
        )
    if timing.freezes + (timing.stalls or 0) > limits.freezes:
        if timing.freezes:
            yield f"the controller went silent: {timing.freezes} freezes, of {limits.freezes} allowed"
        if timing.stalls:
            yield (
                f"the plant stalled: {timing.stalls} slips longer than link.hold_s count as freezes, "
                f"of {limits.freezes} allowed; {timing.lost_s:.3g} s were lost"
            )
