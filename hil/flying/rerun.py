"""Replays a record, and finds the first tick and signal that differ."""

import hashlib
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fcs.errors import InputError
from fcs.laws import catalogue
from fcs.laws.spec import cause_of
from fcs.loop.pilot import Pilot
from fcs.signals import LAW_PREFIX, TIME, TIMINGS, is_law_signal
from hil.flying import joined, recorded_law
from hil.flying.inprocess import SPAN, make_pilot
from hil.flying.laws import AnyLaw, Asked, asked
from plant_server.flight.flight import Flight
from plant_server.record import rows, run_folder
from plant_server.record.events import Gap, Session
from plant_server.record.reading import Record, open_record, tolerance_for
from plant_server.record.rows import Columns, Rows, RowType
from plant_server.record.summary import Summary
from plant_server.scenario.plan import Plan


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
    exact: bool = True  # whether it matched bit for bit, whatever the tolerance
    law_rerun: bool = True  # False if the plant alone was rerun in some session

    @property
    def matches(self) -> bool:
        return self.difference is None


def replay(folder: Path, tolerance: float | None = None, law: AnyLaw | None = None) -> Replay:
    if tolerance is not None and not 0 <= tolerance < 1:
        raise InputError(f"tolerance: expected from 0 to below 1, got {tolerance}")
    record = open_record(folder)
    plan = record.plan()
    if tolerance is None:
        tolerance = tolerance_for(folder)
    result = Replay(tolerance)
    with ExitStack() as laws:
        trajectory_sha256 = _refly(record, plan, asked(law), laws, result)
    if not result.ticks and result.matches:
        raise InputError(f"{folder}: the record holds no ticks")
    if result.matches:
        _compare_whole(record, trajectory_sha256, result)
    if result.matches and not law:
        _compare_controller(record, plan, result)
    result.exact &= result.matches
    return result


def _refly(record: Record, plan: Plan, given_law: Asked, laws: ExitStack, result: Replay) -> str:
    """Replay up to the first difference, and return the trajectory's hash."""
    flight, digest, stored, folder = Flight(plan), hashlib.sha256(), record.columns, Path(record.folder or "")
    own = tuple(filter(is_law_signal, stored.names))
    flight.name_signals(tuple(name.removeprefix(LAW_PREFIX) for name in own))
    end = _end(record, plan, result)
    sessions = {event.tick: event for event in record.events if isinstance(event, Session)}
    stops = iter(sorted({*range(SPAN, end, SPAN), *(tick for tick in sessions if 0 < tick < end), end}))
    pilot, first, unreported = None, 0, set[str]()
    while flight.tick < end and result.matches:
        if flight.tick in sessions:
            pilot = _pilot(sessions[flight.tick], record, plan, flight, given_law, result)
            if not result.matches:
                break
            unreported = set() if sessions[flight.tick].release else {"rejected", "waiting"}
            if pilot:
                laws.callback(pilot.law.close)
            else:
                unreported.update(own)
        stop = next(stops)
        candidates = stored.rows[first : first + SPAN]
        recorded = Columns(
            candidates[: np.searchsorted(candidates["tick"], stop)], stored.rate_hz, stored.marks
        )
        first += len(recorded)
        if unknown := {*recorded["tick"][recorded["session_start"] > 0].tolist()} - sessions.keys():
            raise InputError(
                f"{folder / run_folder.EVENTS}: damaged: it lacks the session of tick {min(unknown)}, "
                "which names the law to rerun"
            )
        joined.refly(
            flight, pilot, _as_flown(recorded.rows, rows.row_type(flight.signals or ())).tobytes(), stop
        )
        while len(replayed := rows.next_batch(flight.ring, flight.signals)) and result.matches:
            digest.update(rows.state_bytes(replayed))
            _compare(recorded, replayed, unreported, result)
        result.ticks = flight.tick
        if flight.tick < stop and result.matches:
            if pilot is None and not flight.outside:
                raise InputError(
                    f"{folder}: cannot be replayed: its law cannot be rerun, and the thinned record "
                    f"lacks the command of tick {flight.tick}"
                )
            cause = cause_of(pilot.law.error) if pilot and pilot.law.error else "ended"
            result.difference = Difference(flight.tick, "flight", "went on", cause)
    return digest.hexdigest()


def _as_flown(recorded: Rows, kind: RowType) -> Rows:
    """Convert recorded rows to this release's layout, matching the columns by name."""
    if recorded.dtype == kind:
        return recorded
    laid_out = np.zeros(len(recorded), kind)
    shared = [name for name in recorded.dtype.names or () if name in (kind.names or ())]
    laid_out[shared] = recorded[shared]
    return laid_out


def _end(record: Record, plan: Plan, result: Replay) -> int:
    """Return the tick at which the replay must stop: the end of the flight, or the record's first gap."""
    every = plan.scenario.record.every
    flown = record.summary.ticks if isinstance(record.summary, Summary) else None
    expected = 0  # the next tick that must have a row
    for batch in record.columns.batches(2**16):
        ticks = batch["tick"]
        regular = ticks[ticks % every == 0]
        broken = np.flatnonzero(regular != expected + every * np.arange(len(regular)))
        expected += every * int(broken[0] if len(broken) else len(regular))
        if len(broken):
            break
    if record.summary.complete and flown and expected >= flown:
        return flown
    gaps = [event.tick for event in record.events if isinstance(event, Gap)]
    end = max(0, min([expected - every + 1, *gaps]))
    if end != flown:
        result.notes.append(f"the record is incomplete from tick {end} on")
    return end


def _pilot(
    session: Session, record: Record, plan: Plan, flight: Flight, given_law: Asked, result: Replay
) -> Pilot | None:
    """Return the session's pilot, or None if its law is unavailable so the recorded commands are used."""
    try:
        controller = recorded_law.controller(session, record, plan, given_law)
    except recorded_law.UnavailableError as error:
        flight.name_signals(())
        result.law_rerun = False
        result.notes.append(
            f"from tick {flight.tick} the plant alone was rerun, on the commands of {session.law}: {error}"
        )
        return None
    if session.code_sha256 not in (None, sha256 := controller.spec.code_sha256):
        if given_law.name:
            result.notes.append(f"{controller.law} is not the same file as the law that flew")
        else:
            result.notes.append(
                f"{controller.law} has changed since it flew; to replay with it anyway, give --law"
            )
            result.difference = Difference(flight.tick, "law_sha256", session.code_sha256, sha256)
    flight.name_signals(controller.signals)
    return make_pilot(controller, plan, record.summary.mode, flight)


def _compare(recorded: Columns, replayed_rows: Rows, unreported: set[str], result: Replay) -> None:
    """Compare the columns that both have, at the replayed ticks that were recorded."""
    first, last = replayed_rows["tick"][[0, -1]]
    within = recorded.rows[slice(*np.searchsorted(recorded["tick"], [first, last + 1]))]
    if len(within) != len(replayed_rows):
        replayed_rows = replayed_rows[np.clip(within["tick"] - first, 0, len(replayed_rows) - 1)]
    recorded = Columns(within, recorded.rate_hz, recorded.marks)
    replayed, differences = Columns(replayed_rows, recorded.rate_hz), []
    compared = set(replayed.names) - {TIME.name, *TIMINGS, *unreported}
    for name in filter(compared.__contains__, recorded.names):
        old, new = recorded[name], replayed[name]
        same = old == new
        if same.all() or (same := same | ((old != old) & (new != new))).all():
            continue
        result.exact = False
        if old.dtype.kind == "f":
            with np.errstate(invalid="ignore", over="ignore"):
                same |= np.isfinite(old) & (
                    np.abs(old - new) <= result.tolerance * np.maximum(1, np.abs(old))
                )
        if not same.all():
            row = int(same.argmin())
            differences.append(Difference(int(recorded["tick"][row]), name, old[row].item(), new[row].item()))
    result.difference = min(differences, key=lambda difference: difference.tick, default=None)


def _compare_whole(record: Record, trajectory_sha256: str, result: Replay) -> None:
    summary = record.summary
    if not isinstance(summary, Summary):
        return
    if record.damage or (summary.complete and result.ticks < summary.ticks):
        result.notes += [record.damage] if record.damage else []
        result.difference = Difference(result.ticks, "the record", "whole", "damaged")
    elif result.ticks == summary.ticks and trajectory_sha256 != summary.trajectory_sha256:
        # If every row is identical, rounding cannot explain a different hash.
        thinned = summary.record.every > 1
        if not result.tolerance or (result.exact and not thinned):
            hashes = summary.trajectory_sha256, trajectory_sha256
            result.difference = Difference(result.ticks - 1, "trajectory_sha256", *hashes)
        result.exact = False


def _compare_controller(record: Record, plan: Plan, result: Replay) -> None:
    """Check that the stored scenario holds the settings that were replayed, which came from the session."""
    first, *others = (event for event in record.events if isinstance(event, Session) and not event.tick)
    stored, flown = plan.scenario.controller, {"law": first.law} | (first.settings or {})
    if first.law not in catalogue.BUILT_IN or first.settings is None or stored == flown:
        return
    if record.summary.version == 1 or others:
        result.notes.append(f"the [controller] of {run_folder.SCENARIO} is not the one that flew")
    else:
        key = next(key for key in flown | stored if stored.get(key) != flown.get(key))
        result.difference = Difference(0, f"controller.{key}", stored.get(key), flown.get(key))
