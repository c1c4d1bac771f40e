"""Flies the benchmark's cases. Each is a recorded two-process flight in real time."""

import itertools
import math
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from fcs import scratch
from fcs.link import keys
from fcs.link.handshake import Frames
from fcs.signals import TIMINGS
from hil.flying import children, modes
from hil.flying.prepare import prepare
from hil.flying.starters import Starter
from plant_server.record.reading import Record

Transport = Literal["ipc", "tcp", "curve", "target"]

RATES_HZ: dict[Frames, tuple[float, ...]] = {
    "zeromq": (100.0, 1000.0, 2000.0, 5000.0, 10000.0),
    "datagram": (1000.0, 5000.0, 10000.0, 20000.0),
}
HOLDS_UNDER = 0.001  # misses and slips together, as a share of ticks
LONGEST_DELAY_S = 0.02
# The points of a latency curve, each as the share of ticks that took longer.
TAIL = (*np.linspace(1, 0.1, 46), *np.geomspace(0.09, 1e-6, 100))
BUSY = "import select, sys\nwhile not select.select([sys.stdin], [], [], 0)[0]: sum(range(10**6))"


class Condition(msgspec.Struct, frozen=True):
    transport: Transport = "ipc"
    rate_hz: float = 1000.0
    privileges: bool = True  # whether SCHED_FIFO and locked memory are asked for
    load: bool = False  # a busy process for each core
    delay_ticks: int = 1
    frames: Frames = "zeromq"

    def setting(self) -> str:
        return (
            self.transport
            + (", datagrams" if self.frames == "datagram" else "")
            + ("" if self.privileges else ", no privileges")
            + (", loaded" if self.load else "")
        )

    def title(self) -> str:
        delay = f", delay_ticks {self.delay_ticks}" if self.delay_ticks > 1 else ""
        return f"{self.rate_hz:g} Hz {self.setting()}{delay}"


class Measured(msgspec.Struct, frozen=True):
    case: Condition
    ticks: int
    completed: bool
    missed_deadlines: int
    slips: int
    freezes: int
    figures: dict[str, dict[str, float | None]]  # of each timing: p50, p99, p999 and max
    link_us: float | None  # the median round trip less lateness and step: the library, kernel and wire
    realtime: dict[str, dict[str, Any] | None]  # what each process was granted, and its CPU use
    curves: dict[str, list[tuple[float, float]]]  # of each timing: (share of ticks above, microseconds)
    stalls: int = 0

    @property
    def untimely(self) -> float:
        return (self.missed_deadlines + self.slips) / max(self.ticks, 1)

    @property
    def holds(self) -> bool:
        return self.completed and not (self.freezes or self.stalls) and self.untimely < HOLDS_UNDER


def standard() -> list[Condition]:
    """Return the default cases: every rate and kind of frames on ipc, and each other condition at 1 kHz."""
    others = [
        Condition("tcp"),
        Condition("tcp", frames="datagram"),
        Condition("curve"),
        Condition(privileges=False),
        Condition(load=True),
        Condition(privileges=False, load=True),
    ]
    return grid(["ipc"], RATES_HZ, None, [True], [False]) + others


def grid(
    transports: Iterable[Transport],
    kinds: Iterable[Frames],
    rates: Sequence[float] | None,
    privileges: Iterable[bool],
    loads: Iterable[bool],
) -> list[Condition]:
    return [
        Condition(transport, rate, privileged, load, frames=frames)
        for load, privileged, transport, frames in itertools.product(loads, privileges, transports, kinds)
        for rate in rates or RATES_HZ[frames]
    ]


def overrides(case: Condition, duration_s: float) -> dict[str, Any]:
    changes: dict[str, Any] = {
        "rate_hz": case.rate_hz,
        "duration_s": duration_s,
        "delay_ticks": case.delay_ticks,
        "link.frames": case.frames,
    }
    if case.transport in ("tcp", "curve"):
        changes["link.endpoint"] = "tcp://127.0.0.1:*"
    if not case.privileges:
        changes |= {"realtime.priority": 0, "realtime.lock_memory": False}
    return changes


def measure(case: Condition, duration_s: float, extra: dict[str, Any], starter: Starter) -> Measured:
    with ExitStack() as stack:
        changes = overrides(case, duration_s) | extra
        if case.transport == "curve":
            changes["link.keys"] = str(stack.enter_context(scratch.folder()))
            keys.create(Path(changes["link.keys"]))
        for _ in os.sched_getaffinity(0) if case.load else ():
            stack.enter_context(children.supervised([sys.executable, "-c", BUSY]))
        return digest(case, fly(changes, starter), round(duration_s * case.rate_hz))


def survey(
    chosen: Iterable[Condition], duration_s: float, extra: dict[str, Any], starter: Starter
) -> Iterator[Measured]:
    """Measure each case.

    If a target's network is too slow for a rate, try again with the delay that its round trips need.
    """
    for case in chosen:
        yield (measured := measure(case, duration_s, extra, starter))
        if case.transport == "target" and not measured.holds and (delay := delay_needed(measured)):
            yield measure(msgspec.structs.replace(case, delay_ticks=delay), duration_s, extra, starter)


def delay_needed(measured: Measured) -> int | None:
    """Return the delay in ticks that covers 1.2 times the p99.9 round trip.

    Returns None if the case already has that much delay, or if it would exceed LONGEST_DELAY_S.
    """
    slowest_s = 1.2e-6 * (measured.figures["round_trip_us"]["p999"] or 0)
    ticks = math.ceil(slowest_s * measured.case.rate_hz)
    return ticks if ticks > measured.case.delay_ticks and slowest_s <= LONGEST_DELAY_S else None


def fly(changes: dict[str, Any], starter: Starter) -> Record:
    run, interrupted = modes.fly(
        prepare(None, changes, None, starter.defaults),
        "realtime",
        None,
        lambda _: None,
        keep=False,
        starter=starter,
    )
    if interrupted:
        raise KeyboardInterrupt
    return run


def digest(case: Condition, record: Record, ticks: int) -> Measured:
    summary = record.figures
    timing = summary.timing
    round_trip, lateness, execution = (record.columns[name] for name in TIMINGS)
    link = (round_trip - lateness - execution)[np.isfinite(round_trip + lateness + execution)]
    return Measured(
        case,
        summary.ticks,
        summary.ticks == ticks,
        timing.missed_deadlines,
        timing.slips,
        timing.freezes,
        {name: msgspec.structs.asdict(getattr(timing, name)) for name in TIMINGS},
        round(float(np.median(link)), 2) if len(link) else None,
        summary.realtime or {},
        {name: curve(record.columns[name]) for name in TIMINGS},
        timing.stalls or 0,
    )


def curve(durations_us: np.ndarray[Any, Any]) -> list[tuple[float, float]]:
    durations_us = durations_us[np.isfinite(durations_us)]
    if not len(durations_us):
        return []
    shares = np.array([*(share for share in TAIL if share * len(durations_us) > 1), 1 / len(durations_us)])
    values = np.quantile(durations_us, 1 - shares, method="higher")
    return [
        (float(f"{share:.3g}"), round(float(value), 3)) for share, value in zip(shares, values, strict=True)
    ]
