"""What a run folder of format 1 meant, where format 2 means something else."""

from collections import Counter
from collections.abc import Iterable

from plant_server.record import rows
from plant_server.world.faults import Fault, random_stream, whole_ticks
from plant_server.world.stimuli import FOREVER, Stimuli

MARKS = {name: rows.MARKS[name] for name in ("missed", "slipped", "late", "session_start")}


def schedule(faults: Iterable[Fault], rate_hz: float, seed: int) -> Stimuli:
    """A fault's start and length were rounded apart, and every fault took a turn at the random streams."""
    stimuli = Stimuli()
    turns: Counter[str] = Counter()
    for fault in faults:
        start = round(fault.start_s * rate_hz)
        end = start + whole_ticks(fault.duration_s, rate_hz) if fault.duration_s else FOREVER
        for part, stimulus in fault.parts(rate_hz):
            placed = stimulus._replace(start=start, end=end)
            getattr(stimuli, part).append(placed._replace(stream=random_stream(seed, part, placed, turns)))
    return stimuli
