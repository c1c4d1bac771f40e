"""Every mode flies the same trajectory."""

import numpy as np
import pytest

import hil
from tests.support.fake_time import MS, Script
from tests.support.flights import MANY_FAULTS, USER_LAW
from tests.support.peers import LENIENT


def fly(mode, overrides, **options):
    return hil.run(mode=mode, duration_s=0.3, overrides=LENIENT | overrides, **options)


@pytest.mark.parametrize(
    "overrides",
    [{}, {"faults": MANY_FAULTS, "delay_ticks": 3, "link.endpoint": "tcp://127.0.0.1:*"}],
    ids=["plain-ipc", "faults-delay-tcp"],
)
def test_all_modes_give_one_trajectory(overrides):
    slipping = Script(stalls={20: 3 * MS, 21: MS, 200: 500 * MS}).fly(overrides)
    assert slipping.summary["timing"]["slips"] == 3
    unlinked = {key: value for key, value in overrides.items() if key != "link.endpoint"}
    runs = [slipping, fly("inprocess", unlinked), fly("lockstep", overrides, out="lockstep")]
    assert [run.summary["ticks"] for run in runs] == [300] * 3
    assert len({run.summary["trajectory_sha256"] for run in runs}) == 1
    assert runs[0].summary["injected"] == runs[1].summary["injected"] == runs[2].summary["injected"]
    replay = hil.replay("lockstep")
    assert (replay.difference, replay.ticks, replay.notes) == (None, 300, [])


def test_the_hash_tells_flights_apart():
    changes = [{}, {"delay_ticks": 2}, {"faults": MANY_FAULTS}, {"faults": MANY_FAULTS, "seed": 1}]
    assert len({fly("inprocess", change).summary["trajectory_sha256"] for change in changes}) == 4


def test_the_real_clock_gives_that_trajectory_up_to_the_first_miss():
    overrides = {"delay_ticks": 20}
    real, ideal = fly("realtime", overrides, out="real"), fly("inprocess", overrides)
    same = min(np.flatnonzero(real["missed"]), default=299) + 1
    assert same > 20
    assert np.array_equal(real.states[:same], ideal.states[:same])
    replay = hil.replay("real")
    assert (replay.difference, replay.ticks, replay.notes) == (None, 300, [])


def test_a_python_law_flies_alike_over_the_link_and_in_process():
    linked = fly("lockstep", {"controller.gain": 0.7}, law=USER_LAW, out="linked").summary
    joined = [fly("inprocess", {"controller.gain": gain}, law=USER_LAW).summary for gain in (0.7, 0.5)]
    assert linked["trajectory_sha256"] == joined[0]["trajectory_sha256"] != joined[1]["trajectory_sha256"]
    replay = hil.replay("linked")
    assert (replay.difference, replay.ticks, replay.notes) == (None, 300, [])
