"""The limits that every flight is held to."""

import math
from collections.abc import Iterator

from plant_server.record.summary import Summary
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import Scenario


def departure(plan: Plan, tick: int, name: str, value: float) -> str:
    """How the vehicle left its envelope."""
    when = f"left the envelope at {tick / plan.scenario.rate_hz:.10g} s"
    if not math.isfinite(value):
        return f"{when}: {name} is {value}"
    low, high = plan.vehicle.envelope.bounds()[name]
    if name.endswith("_rad"):
        name, (value, low, high) = name.replace("_rad", "_deg"), map(math.degrees, (value, low, high))
    return f"{when}: {name} = {value:.8g} is outside [{low:g}, {high:g}]"


def broken(scenario: Scenario, summary: Summary) -> Iterator[str]:
    """A reason for each limit that the flight broke."""
    limits, tracking, timing = scenario.limits, summary.tracking, summary.timing
    for what, unit, error, limit in (
        ("speed", "ft/s", tracking.velocity_peak_ft_s, limits.velocity_peak_ft_s),
        ("altitude", "ft", tracking.altitude_peak_ft, limits.altitude_peak_ft),
    ):
        if error and not error < limit:
            yield f"the peak {what} error, {error:.4g} {unit}, is not under {limit:g} {unit}"
    untimely = timing.missed_deadlines + timing.slips
    if untimely and not untimely < limits.miss_and_slip_fraction * summary.ticks:
        yield (
            f"{timing.missed_deadlines} misses and {timing.slips} slips in {summary.ticks} ticks "
            f"are not under {100 * limits.miss_and_slip_fraction:g}%"
        )
    if timing.freezes > limits.freezes:
        yield f"the controller went silent: {timing.freezes} freezes, of {limits.freezes} allowed"
