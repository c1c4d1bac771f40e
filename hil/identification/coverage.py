"""What region the records cover, and whether they move enough to learn from."""

import math

import numpy as np

from fcs.errors import InputError
from hil.identification.records import SIGNALS, Stretch
from hil.reports.tables import Table
from plant_server.vehicle.spec import Envelope
from plant_server.vehicle.trim import Array

SMOOTHING = 10  # points averaged, so that noise is not mistaken for motion or coverage
# The least RMS motion that each input needs, beyond what the other two explain.
LEAST_MOTION = {"alpha_rad": 1e-3, "elevator_rad": 3e-3, "phi": 1e-2}


def smoothed(records: list[Stretch]) -> Array:
    whole = [record.points[: len(record.points) // SMOOTHING * SMOOTHING] for record in records]
    means: Array = np.concatenate(whole).reshape(-1, SMOOTHING, len(SIGNALS)).mean(1)
    return means


def own_motion(values: Array) -> Array:
    """Return, for each column, the RMS of the part that the other columns do not explain."""
    values = values - values.mean(0)
    others = (np.delete(values, index, axis=1) for index in range(values.shape[1]))
    pairs = zip(values.T, others, strict=True)
    return np.array([(own - rest @ np.linalg.lstsq(rest, own)[0]).std() for own, rest in pairs])


def check_excitation(records: list[Stretch]) -> None:
    files = ", ".join(dict.fromkeys(str(record.path) for record in records))
    motions = own_motion(smoothed(records)[:, [SIGNALS.index(name) for name in LEAST_MOTION]])
    for (name, least), own in zip(LEAST_MOTION.items(), motions, strict=True):
        if own < least:
            raise InputError(
                f"{files}: too little excitation: {name} moves by {own:.3g} RMS apart from the other inputs, "
                f"and {least:g} is needed; fly with [[excitation]], or raise its peaks"
            )


def ranges(points: Array) -> Table:
    rows = [[name, low, high] for name, low, high in zip(SIGNALS, points.min(0), points.max(0), strict=True)]
    return Table("What the records cover", ["signal", "from", "to"], rows)


def envelope(records: list[Stretch], earlier: Envelope | None) -> Envelope:
    """Return the smallest envelope that contains the records and the `earlier` envelope."""
    points = np.concatenate([record.points for record in records])

    def span(key: str) -> tuple[float, float]:
        signal = key.replace("_deg", "_rad")
        values = points[:, SIGNALS.index(signal)] * (math.degrees(1) if key.endswith("_deg") else 1)
        values = np.append(values, getattr(earlier, key, None) or ())
        return float(values.min()), float(values.max())

    return Envelope(**{key: span(key) for key in Envelope.__struct_fields__})
