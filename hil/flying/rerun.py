"""Flies a record again, and finds the first tick and signal that differ."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fcs.errors import InputError
from fcs.laws import catalogue
from fcs.loop.pilot import Pilot
from hil.flying import joined
from hil.flying.inprocess import SPAN
from hil.results.run import Run, open_run, recorded_plan
from plant_server.flight.flight import Flight
from plant_server.record import run_folder
from plant_server.record.sinks import Event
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
    run, plan = open_run(folder), recorded_plan(folder)
    if tolerance is None:
        tolerance = (
            0.0
            if run_folder.read_json(folder / run_folder.HEADER)["written_by"] == run_folder.build()
            else FOREIGN_TOLERANCE
        )
    if run.rows.dtype != run_folder.row_type(plan):
        raise InputError(f"{folder / run_folder.SCENARIO}: its sensor faults are not those of the record")
    result, flight, digest = Replay(tolerance), Flight(plan), hashlib.sha256()
    end = _end(run, plan, result)
    sessions = {event["tick"]: event for event in run.events if event["event"] == "session"}
    stops = iter(sorted({*range(SPAN, end, SPAN), *(tick for tick in sessions if 0 < tick < end), end}))
    pilot, first = None, 0
    while flight.tick < end and result.matches:
        if flight.tick in sessions:
            pilot = _pilot(sessions[flight.tick], run, plan, flight, result)
        stop = next(stops)
        candidates = run.rows[first : first + SPAN]
        recorded = candidates[: np.searchsorted(candidates["tick"], stop)]
        first += len(recorded)
        joined.refly(flight, pilot, recorded.tobytes(), recorded.itemsize, stop)
        states, rows = flight.ring.take(recorded.itemsize, 1)
        digest.update(states)
        result.difference = _compare(recorded, np.frombuffer(rows, recorded.dtype), tolerance)
        result.ticks = flight.tick
        if flight.tick < stop and result.matches:
            if pilot is None and not flight.outside:
                result.notes.append(f"stopped at tick {flight.tick}: the record lacks its command")
                break
            cause = repr(pilot.law.error) if pilot and pilot.law.error else "ended"
            result.difference = Difference(flight.tick, "flight", "went on", cause)
    if not result.ticks and result.matches:
        raise InputError(f"{folder}: the record holds no ticks")
    whole = result.ticks == run.summary.get("ticks") and not tolerance
    if whole and result.matches and digest.hexdigest() != (expected := run.summary["trajectory_sha256"]):
        result.difference = Difference(result.ticks - 1, "trajectory_sha256", expected, digest.hexdigest())
    return result


def _end(run: Run, plan: Plan, result: Replay) -> int:
    """The first tick that the record cannot vouch for."""
    every, flown = plan.scenario.record.every, run.summary.get("ticks")
    expected = 0  # the next tick that must have a row
    for first in range(0, len(run.rows), 2**16):
        ticks = run.rows["tick"][first : first + 2**16]
        regular = ticks[ticks % every == 0]
        broken = np.flatnonzero(regular != expected + every * np.arange(len(regular)))
        expected += every * int(broken[0] if len(broken) else len(regular))
        if len(broken):
            break
    gaps = [event["tick"] for event in run.events if event["event"] == "gap"]
    if run.summary["complete"] and flown and expected >= flown:
        return int(flown)
    end: int = max(0, min([expected - every + 1, *gaps]))
    if end != flown:
        result.notes.append(f"the record is incomplete from tick {end} on")
    return end


def _pilot(session: Event, run: Run, plan: Plan, flight: Flight, result: Replay) -> Pilot | None:
    """None where the law is not to be had, and its recorded commands must do."""
    law, table = session["law"], plan.scenario.controller
    try:
        if law in catalogue.BUILT_IN and session["settings"] is not None:
            table = session["settings"] | {"law": law}
        elif law != table.get("law") or law in catalogue.BUILT_IN:  # never import what a peer named
            raise InputError("it is not the scenario's law")
        controller = catalogue.configure(table, plan.source)
    except InputError as error:
        result.notes.append(
            f"from tick {flight.tick} the plant alone was rerun, on the commands of {law}: {error}"
        )
        return None
    welcome = plan.welcome(0, run.summary["mode"], flight.tick, flight.actuators)
    return Pilot(controller.build(welcome), welcome)


def _compare(recorded: run_folder.Rows, replayed: run_folder.Rows, tolerance: float) -> Difference | None:
    if not len(replayed):
        return None
    recorded = recorded[recorded["tick"] <= replayed["tick"][-1]]
    replayed = replayed[np.maximum(recorded["tick"] - replayed["tick"][0], 0)]
    for name in run_folder.TIMINGS:
        replayed[name] = recorded[name]
    if recorded.tobytes() == replayed.tobytes():
        return None
    differences = []
    for name in recorded.dtype.names or ():
        old, new = recorded[name], replayed[name]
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
