"""Whether a flight passed, and if not, why."""

import math
from typing import Any

from plant_server.flight.flight import Flight
from plant_server.scenario.plan import Plan

TRACKING = ("velocity_peak_ft_s", "altitude_peak_ft", "velocity_final_ft_s", "altitude_final_ft")


def tracking(flight: Flight) -> dict[str, float]:
    return dict(zip(TRACKING, flight.peak_error + flight.error, strict=True))


def departure(plan: Plan, flight: Flight) -> str | None:
    """How the vehicle left its envelope, if it did."""
    if flight.outside is None:
        return None
    name, value = flight.outside
    when = f"left the envelope at {flight.tick / plan.scenario.rate_hz:.10g} s"
    if not math.isfinite(value):
        return f"{when}: {name} is {value}"
    low, high = plan.vehicle.envelope.bounds()[name]
    if name.endswith("_rad"):
        name, (value, low, high) = name.replace("_rad", "_deg"), map(math.degrees, (value, low, high))
    return f"{when}: {name} = {value:.8g} is outside [{low:g}, {high:g}]"


def broken_limits(plan: Plan, summary: dict[str, Any]) -> list[str]:
    limits, timing, reasons = plan.scenario.limits, summary["timing"], []
    for key, what, unit in (("velocity_peak_ft_s", "speed", "ft/s"), ("altitude_peak_ft", "altitude", "ft")):
        error, limit = summary["tracking"][key], getattr(limits, key)
        if error and not error < limit:
            reasons.append(f"the peak {what} error, {error:.4g} {unit}, is not under {limit:g} {unit}")
    untimely = timing["missed_deadlines"] + timing["slips"]
    if untimely and not untimely < limits.miss_and_slip_fraction * summary["ticks"]:
        reasons.append(
            f"{timing['missed_deadlines']} misses and {timing['slips']} slips in {summary['ticks']} ticks "
            f"are not under {100 * limits.miss_and_slip_fraction:g}%"
        )
    if timing["freezes"] > limits.freezes:
        reasons.append(
            f"the controller went silent: {timing['freezes']} freezes, of {limits.freezes} allowed"
        )
    return reasons
