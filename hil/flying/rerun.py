"""Flies a record again, and finds the first tick and signal that differ."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fcs.errors import InputError
from fcs.laws import catalogue
from fcs.loop.pilot import Pilot
from fcs.signals import TIMINGS
from hil.flying import joined
from hil.flying.inprocess import SPAN
from plant_server.flight.flight import Flight
from plant_server.record import rows, run_folder
from plant_server.record.events import Gap, Session
from plant_server.record.reading import Record, open_record, read_header
from plant_server.record.rows import Rows
from plant_server.record.summary import Summary
from plant_server.scenario.plan import Plan

# On another build or CPU, values may differ by this share of their size, or of 1 if that is larger.
FOREIGN_TOLERANCE = 1e-8


class Difference(NamedTuple):
    tick: int
    signal: str
    recorded: object
    replayed: object


@dataclass
class Replay:
    tolerance: float  # 0: bit for bit
    ticks: int = 0  # how many were flown again
    difference: Difference | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def matches(self) -> bool:
        return self.difference is None


def replay(folder: Path, tolerance: float | None = None) -> Replay:
    if tolerance is not None and not tolerance >= 0:
        raise InputError(f"tolerance: expected 0 or more, got {tolerance}")
    record = open_record(folder)
    plan, stored = record.plan(), record.columns.rows
    if tolerance is None:
        tolerance = 0.0 if read_header(folder).written_by == run_folder.build() else FOREIGN_TOLERANCE
    result, flight, digest = Replay(tolerance), Flight(plan), hashlib.sha256()
    end = _end(record, plan, result)
    sessions = {event.tick: event for event in record.events if isinstance(event, Session)}
    stops = iter(sorted({*range(SPAN, end, SPAN), *(tick for tick in sessions if 0 < tick < end), end}))
    pilot, first = None, 0
    while flight.tick < end and result.matches:
        if flight.tick in sessions:
            pilot = _pilot(sessions[flight.tick], record, plan, flight, result)
        stop = next(stops)
        candidates = stored[first : first + SPAN]
        recorded = candidates[: np.searchsorted(candidates["tick"], stop)]
        first += len(recorded)
        joined.refly(flight, pilot, _as_flown(recorded).tobytes(), stop)
        while len(replayed := rows.next_batch(flight.ring)) and result.matches:
            digest.update(rows.state_bytes(replayed))
            result.difference = _compare(recorded, replayed, tolerance)
        result.ticks = flight.tick
        if flight.tick < stop and result.matches:
            if pilot is None and not flight.outside:
                result.notes.append(f"stopped at tick {flight.tick}: the record lacks its command")
                break
            cause = repr(pilot.law.error) if pilot and pilot.law.error else "ended"
            result.difference = Difference(flight.tick, "flight", "went on", cause)
    if not result.ticks and result.matches:
        raise InputError(f"{folder}: the record holds no ticks")
    summary = record.summary
    whole = isinstance(summary, Summary) and result.ticks == summary.ticks and not tolerance
    if whole and result.matches and digest.hexdigest() != (expected := record.figures.trajectory_sha256):
        result.difference = Difference(result.ticks - 1, "trajectory_sha256", expected, digest.hexdigest())
    return result


def _as_flown(recorded: Rows) -> Rows:
    """In this release's layout, by column name."""
    if recorded.dtype == rows.ROW:
        return recorded
    laid_out = np.zeros(len(recorded), rows.ROW)
    shared = [name for name in recorded.dtype.names or () if name in (rows.ROW.names or ())]
    laid_out[shared] = recorded[shared]
    return laid_out


def _end(record: Record, plan: Plan, result: Replay) -> int:
    """The first tick that the record cannot vouch for."""
    every, stored = plan.scenario.record.every, record.columns.rows
    flown = record.summary.ticks if isinstance(record.summary, Summary) else None
    expected = 0  # the next tick that must have a row
    for first in range(0, len(stored), 2**16):
        ticks = stored["tick"][first : first + 2**16]
        regular = ticks[ticks % every == 0]
        broken = np.flatnonzero(regular != expected + every * np.arange(len(regular)))
        expected += every * int(broken[0] if len(broken) else len(regular))
        if len(broken):
            break
    gaps = [event.tick for event in record.events if isinstance(event, Gap)]
    if record.summary.complete and flown and expected >= flown:
        return int(flown)
    end: int = max(0, min([expected - every + 1, *gaps]))
    if end != flown:
        result.notes.append(f"the record is incomplete from tick {end} on")
    return end


def _pilot(session: Session, record: Record, plan: Plan, flight: Flight, result: Replay) -> Pilot | None:
    """None where the law is not to be had, and its recorded commands must do."""
    law, table = session.law, plan.scenario.controller
    try:
        if law in catalogue.BUILT_IN and session.settings is not None:
            table = session.settings | {"law": law}
        elif law != table.get("law") or law in catalogue.BUILT_IN:  # never import what a peer named
            raise InputError("it is not the scenario's law")
        controller = catalogue.configure(table, plan.source)
    except InputError as error:
        result.notes.append(
            f"from tick {flight.tick} the plant alone was rerun, on the commands of {law}: {error}"
        )
        return None
    welcome = plan.welcome(0, record.summary.mode, flight.tick, flight.actuators)
    return Pilot(controller.build(welcome), welcome)


def _compare(recorded: Rows, replayed: Rows, tolerance: float) -> Difference | None:
    first, last = replayed["tick"][[0, -1]]
    recorded = recorded[
        np.searchsorted(recorded["tick"], first) : np.searchsorted(recorded["tick"], last + 1)
    ]
    if len(recorded) < len(replayed):
        replayed = replayed[np.clip(recorded["tick"] - first, 0, len(replayed) - 1)]
    differences = []
    for name in recorded.dtype.names or ():
        if name in TIMINGS or name not in (replayed.dtype.names or ()):
            continue
        old, new = recorded[name], replayed[name]
        if old.tobytes() == new.tobytes():
            continue
        with np.errstate(invalid="ignore"):
            close = (
                np.isfinite(old) & (np.abs(old - new) <= tolerance * np.maximum(1, np.abs(old)))
                if old.dtype.kind == "f"
                else False
            )
        same = (old == new) | ((old != old) & (new != new)) | close
        if not same.all():
            row = int(same.argmin())
            differences.append(Difference(int(recorded["tick"][row]), name, old[row].item(), new[row].item()))
    return min(differences, key=lambda difference: difference.tick, default=None)
