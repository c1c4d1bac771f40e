"""The named signals of recorded rows, as exports, telemetry and the API give them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from plant_server.record.ring import Flag
from plant_server.record.run_folder import Rows

MARKS = {"missed": Flag.MISSED, "slipped": Flag.SLIPPED, "late": Flag.LATE, "session_start": Flag.SESSION}


def names(rows: Rows) -> list[str]:
    return ["time_s", *(name for name in rows.dtype.names or () if name != "flags"), *MARKS]


def column(rows: Rows, name: str, rate_hz: float) -> NDArray[Any]:
    if name == "time_s":
        return np.asarray(rows["tick"] / rate_hz)
    if name in MARKS:
        return np.array(rows["flags"] & MARKS[name].value != 0, dtype=np.uint8)
    return rows[name]
