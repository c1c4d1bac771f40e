import json
import os
import sys

from plant_server.cli import tell_supervisor
from plant_server.record.events import Progress


def test_progress_never_waits_for_a_supervisor_that_has_stopped_reading(monkeypatch):
    reading, writing = os.pipe2(os.O_NONBLOCK)  # a write that would wait raises instead
    with os.fdopen(reading) as pipe, os.fdopen(writing, "w") as output, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", output)
        for tick in range(50_000):
            tell_supervisor(Progress(tick=tick, time_s=0, errors=[0, 0], missed=0, slips=0))
        output.close()
        ticks = [json.loads(line)["tick"] for line in pipe]
    assert 0 < len(ticks) < 50_000
    assert ticks == list(range(len(ticks)))
