"""The choice of cores, on fake sysfs trees."""

from contextlib import ExitStack, closing

import pytest

from fcs.realtime import machine, placement
from fcs.realtime.placement import Cores

PAIRED = {f"cpu{cpu}/topology/thread_siblings_list": f"{cpu & 6}-{cpu | 1}" for cpu in range(4)}
HYBRID = {f"cpu{cpu}/cpufreq/cpuinfo_max_freq": speed for cpu, speed in enumerate((4700, 4900, 3500, 3500))}


@pytest.fixture
def cores(tmp_path, monkeypatch):
    monkeypatch.setattr(placement, "NAMES", f"\0{tmp_path.name}{id(tmp_path)}/")
    monkeypatch.setattr(placement, "_may_run_on", lambda cpu: True)
    with ExitStack() as stack:

        def on(files, affinity=range(4)):
            for name, text in ({"online": "0-3"} | files).items():
                (path := tmp_path / "system/cpu" / name).parent.mkdir(parents=True, exist_ok=True)
                path.write_text(f"{text}\n")
            return stack.enter_context(closing(Cores(set(affinity), tmp_path)))

        yield on


@pytest.mark.parametrize(
    ("files", "affinity", "chosen"),
    [
        ({}, range(4), [3, 2]),
        ({"isolated": "1-2"}, [0, 3], [2, 1]),
        ({"isolated": "1-3"}, [0], [3, 2]),
        ({"isolated": "3"}, [0, 1], [1, 0]),
        (HYBRID, range(4), [1, 0]),
        ({"../../cpu_atom/cpus": "2-3"}, range(4), [1, 0]),
        ({f"cpu{cpu}/cpu_capacity": 1024 if cpu < 2 else 400 for cpu in range(4)}, range(4), [1, 0]),
        (PAIRED, range(4), [3, 1, 2, 0, None]),
    ],
)
def test_each_process_takes_the_best_core_that_is_left(cores, files, affinity, chosen):
    assert [cores(files, affinity).claim_best(None) for _ in chosen] == chosen


def test_a_named_core_and_its_hyper_thread_are_left_to_the_other_side(cores):
    assert cores(PAIRED).claim_best(3) == 1
    assert cores(PAIRED).claim(3) and not cores(PAIRED).claim(3)
    assert cores(PAIRED, [3]).claim_best(None) is None


def test_an_offer_is_found_by_its_own_session_alone(cores):
    plant, offer = cores({}), placement.CoreOffer("auto", 2, 50, True)
    plant.offer(7, offer)
    assert [cores({}).offer_of(session) for session in (7, 8)] == [offer, None]
    plant.offer(8, offer := placement.CoreOffer("economy", None, 0, False))
    assert [cores({}).offer_of(session) for session in (7, 8)] == [None, offer]


@pytest.mark.parametrize(("budget", "lacks"), [("0", True), ("950000", False)])
def test_a_control_group_without_a_real_time_budget(tmp_path, budget, lacks):
    (tmp_path / "cpu/box").mkdir(parents=True)
    (tmp_path / "cpu/box/cpu.rt_runtime_us").write_text(budget)
    (tmp_path / "groups").write_text("3:cpu:/box")
    assert machine.lacks_real_time_budget(tmp_path / "groups", tmp_path) == lacks
