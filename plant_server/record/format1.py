"""Support for run folders of format 1, where their meaning differs from format 2."""

from collections import Counter
from collections.abc import Iterable

from plant_server.record import rows
from plant_server.world.faults import Fault, random_stream, whole_ticks
from plant_server.world.stimuli import FOREVER, Stimuli

MARKS = {name: rows.MARKS[name] for name in ("missed", "slipped", "late", "session_start")}


def schedule(faults: Iterable[Fault], rate_hz: float, seed: int) -> Stimuli:
    """Schedule faults as format 1 did: start and length are rounded separately, and every fault takes a
    random stream."""
    stimuli = Stimuli()
    turns: Counter[str] = Counter()
    for fault in faults:
        start = round(fault.start_s * rate_hz)
        end = start + whole_ticks(fault.duration_s, rate_hz) if fault.duration_s else FOREVER
        for part, stimulus in fault.parts(rate_hz):
            placed = stimulus._replace(start=start, end=end)
            getattr(stimuli, part).append(placed._replace(stream=random_stream(seed, part, placed, turns)))
    return stimuli
