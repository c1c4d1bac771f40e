"""What `dnn-kalman` learnt in one run, as the settings that start the next from it."""

from typing import Any

import numpy as np

from fcs.errors import InputError
from fcs.laws.built_in.dnn_kalman import GYRO_SLOPES, LONGEST_DELAY_S, SLOPES, SPEC
from fcs.signals import LAW_PREFIX
from plant_server.record.events import Session
from plant_server.record.reading import Record

LEAST_UNCERTAINTY = 0.15  # the next flight is never quite the same


def controller(record: Record, at_s: float | None) -> dict[str, Any]:
    """Return the `[controller]` table, with the weights of the last row at or before `at_s`."""
    run, columns = record.folder or "run", record.columns
    last = len(columns) if at_s is None else _rows_until(record, at_s)
    if LAW_PREFIX + SLOPES[0] not in columns:
        raise InputError(f"{run}: it holds no weights; only {SPEC.name} records them")
    if at_s is None and not record.summary.passed:
        raise InputError(
            f"{run}: the flight did not pass, so its last weights may be wrong; choose a time (--at or at_s)"
        )
    known = np.flatnonzero(np.isfinite(columns[LAW_PREFIX + SLOPES[0]][:last]))
    if len(known) < 2:
        raise InputError(f"{run}: up to then it records only the starting weights, or none")
    row = columns.rows[known[-1]]
    session = [one for one in record.events if isinstance(one, Session) and one.tick <= row["tick"]][-1:]
    if not session or session[0].law != SPEC.name or session[0].settings is None:
        raise InputError(f"{run}: its events do not show that {SPEC.name} was flying then")
    flown = SPEC.settle(session[0].settings, run)

    def learnt(name: str) -> float:
        return float(f"{row[LAW_PREFIX + name]:.4g}")

    first = columns.rows[known[np.searchsorted(columns["tick"][known], session[0].tick)]]
    doubt = LAW_PREFIX + "pitch_by_elevator_sd"
    left = flown["uncertainty"] * float(row[doubt] / first[doubt]) if first[doubt] else 0.0
    changes = {name: learnt(name) for name in SLOPES} | {
        "delay_s": min(max(learnt("delay_s"), 0.0), LONGEST_DELAY_S),
        "gyro_by_modes": list(map(learnt, GYRO_SLOPES)),
        "gyro_lag_s": max(learnt("gyro_lag_s"), 0.0),
        "slopes_at_ft_s": round(float(row["estimated_velocity_ft_s"]), 1),
        "slopes_at_ft": round(float(row["estimated_altitude_ft"]), 1),
        "uncertainty": round(min(max(left, LEAST_UNCERTAINTY), 10.0), 3),
    }
    return {"law": SPEC.name} | SPEC.settle(flown | changes, f"{run}: its weights are unusable")


def _rows_until(record: Record, at_s: float) -> int:
    ticks, rate_hz = record.columns["tick"], record.columns.rate_hz
    end_s = (ticks[-1] + 1) / rate_hz if len(ticks) else 0.0
    if not 0 <= at_s <= end_s:
        raise InputError(f"{record.folder or 'run'}: {at_s:g} s is not within its 0 to {end_s:g} s")
    return int(np.searchsorted(ticks, round(at_s * rate_hz), "right"))
