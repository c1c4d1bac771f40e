"""What a branch takes from the record of its parent, and the check that it has reached the same state."""

from pathlib import Path

import numpy as np

from fcs.errors import InputError
from fcs.signals import STATES
from plant_server.record import rows
from plant_server.record.events import Freeze, Gap
from plant_server.record.reading import open_record, tolerance_for
from plant_server.record.ring import Flag
from plant_server.record.rows import Rows
from plant_server.record.summary import Summary
from plant_server.scenario.plan import Past
from plant_server.world.faults import tick_at

KEPT = Flag.ANSWERED | Flag.CONSUMED | Flag.LATE | Flag.SESSION


def read(folder: Path, at_s: float, mode: str) -> Past:
    """Read the parent's record. A real-time branch inherits misses only up to `at_s`, then has its own."""
    record = open_record(folder)
    recorded, rate_hz = record.columns.rows, record.columns.rate_hz
    if record.damage:
        raise InputError(f"{folder}: the record is damaged: {record.damage}")
    if not len(recorded):
        raise InputError(f"{folder}: the record holds no ticks")
    flown = record.summary.ticks if isinstance(record.summary, Summary) else int(recorded["tick"][-1]) + 1
    end = min([flown, *(event.tick for event in record.events if isinstance(event, Gap))])
    if not 0 <= at_s <= 1e12 or (tick := tick_at(at_s, rate_hz)) > end:
        raise InputError(f"{folder}: {at_s:g} s is not within its 0 to {end / rate_hz:.10g} s")
    flags = recorded["flags"] & int(KEPT)
    answered = np.flatnonzero(flags & int(Flag.ANSWERED))
    # The frames that were still on their way when the parent ended say nothing about its link.
    last = int(recorded["tick"][answered[-1]]) if len(answered) else 0
    until = min(tick if mode == "realtime" else max(tick, last), end)
    chosen = (flags != int(rows.REGULAR)) & (recorded["tick"] < until)
    irregular = np.column_stack([recorded["tick"][chosen], flags[chosen]]).astype(np.int64)
    witness = recorded[np.searchsorted(recorded["tick"], tick, "right") - 1]
    state = tuple(float(witness[name]) for name in STATES)
    later = sum(isinstance(event, Freeze) and event.tick > until for event in record.events)
    freezes = record.summary.timing.freezes - later if isinstance(record.summary, Summary) else 0
    return Past(
        folder, tick, irregular.tobytes(), int(witness["tick"]), state, tolerance_for(folder), freezes
    )


def divergence(past: Past, batch: Rows) -> str | None:
    """Return a message if these rows show that the branch differs from its parent, and otherwise None."""
    if 0 <= (index := past.witness_tick - int(batch["tick"][0])) < len(batch):
        for name, recorded in zip(STATES, past.witness, strict=True):
            if not abs((flown := float(batch[name][index])) - recorded) <= past.tolerance * max(
                1, abs(recorded)
            ):
                return (
                    f"the branch diverged from {past.parent}: at tick {past.witness_tick} "
                    f"{name} is {flown!r}, "
                    f"and there it was {recorded!r}; the law must be the one that flew"
                )
    return None
