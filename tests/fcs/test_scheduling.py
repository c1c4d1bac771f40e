import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from fcs.errors import InputError
from fcs.realtime import machine, placement, scheduling
from fcs.realtime.clock import Clock
from fcs.realtime.scheduling import Realtime, Scheduler

CORES = sorted(os.sched_getaffinity(0))


@pytest.fixture(autouse=True)
def _apart_from_other_flights(monkeypatch):
    monkeypatch.setattr(placement, "NAMES", f"\0test-{os.getpid()}/")


def schedule(period_s=0.001, cores=CORES, role="plant", may_hog=False, session=None, **settings):
    """On a thread of its own, so that the test process stays as it was."""

    def on_thread():
        os.sched_setaffinity(threading.get_native_id(), cores)
        clock = Clock()
        with closing(
            Scheduler(Realtime(lock_memory=False, **settings), role, set(), may_hog=may_hog)
        ) as scheduler:
            scheduler.apply(clock, period_s, session=session)
        return scheduler.granted, clock, os.sched_getscheduler(0), os.sched_getaffinity(0)

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(on_thread).result()


def test_what_is_reported_is_what_the_kernel_granted():
    granted, _, policy, cores = schedule(plant_cpu=CORES[0])
    assert cores == {granted["cpu"]} == {CORES[0]}
    assert (policy == os.SCHED_FIFO) == (granted["priority"] == 50) == ("priority" not in granted["refused"])


def test_one_core_sleeps():
    granted, clock, *_ = schedule(cores=CORES[:1], plant_cpu=CORES[0])
    assert (granted["wait"], clock.poll_ns) == ("sleep", 0)


@pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")
@pytest.mark.parametrize(("quota", "wait"), [(1.5, "sleep"), (math.inf, "poll")])
def test_a_cpu_quota_sleeps(monkeypatch, quota, wait):
    monkeypatch.setattr(machine, "cpu_quota", lambda: quota)
    assert schedule(plant_cpu=CORES[0])[0]["wait"] == wait


@pytest.mark.parametrize("period_s", [None, 2e-5, 1e-4, 2e-4, 1e-3, 1e-1])
def test_a_real_time_thread_that_polls_rests_more_than_stock_throttling_asks(monkeypatch, period_s):
    monkeypatch.setattr(os, "sched_setscheduler", lambda *_: None)
    granted, clock, *_ = schedule(period_s, wait="poll", pin=False)
    rests = period_s is not None and clock.rest_ns > 0.05 * period_s * 1e9
    assert rests == bool(granted["priority"]) == (period_s is not None and period_s >= 2e-4)


def test_strict_names_what_was_refused(monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(scheduling.os, "sched_setscheduler", refuse)
    assert schedule(pin=False)[0]["refused"] == ["priority"]
    with pytest.raises(InputError, match=r"realtime\.strict.*pin, priority"):
        schedule(plant_cpu=8000, strict=True)


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {}, math.inf),
        ("0::/", {"cpu.max": "max 100000"}, math.inf),
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "300000 100000"}, 0.5),
        ("3:cpu:/x\n2:memory:/x", {"cpu/cpu.cfs_quota_us": "150000", "cpu/cpu.cfs_period_us": "100000"}, 1.5),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
    ],
)
def test_cpu_quota_of_both_cgroup_versions(tmp_path, groups, files, cores):
    for name, text in (files | {"groups": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert machine.cpu_quota(tmp_path / "groups", tmp_path) == cores


def on_two_cores(period_s, may_hog=False, live=False, session=1, controller=None, **settings):
    """What a plant, and then its controller, are granted."""

    def with_a_plant():
        os.sched_setaffinity(threading.get_native_id(), CORES[:2])
        with closing(Scheduler(Realtime(lock_memory=False, **settings), "plant", set())) as plant:
            plant.apply(Clock(), period_s, live=live)
            plant.open_session(1)
            own = settings | (controller or {})
            return plant.granted, schedule(period_s, CORES[:2], "controller", may_hog, session, **own)[0]

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(with_a_plant).result()


@pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")
@pytest.mark.parametrize(
    ("period_s", "case", "shared", "controllers_wait"),
    [
        (1e-3, {}, False, "poll"),
        (2e-4, {}, True, "sleep"),
        (5e-5, {}, True, "sleep"),
        (2e-4, {"may_hog": True}, False, "poll"),
        (2e-4, {"wait": "poll"}, False, "poll"),
        (1e-3, {"live": True}, True, "sleep"),
        (1e-3, {"live": True, "may_hog": True}, False, "sleep"),
        (1e-3, {"live": True, "wait": "poll"}, False, "poll"),
        (1e-3, {"live": True, "session": 2}, False, "poll"),
        (1e-3, {"live": True, "controller": {"priority": 10}}, False, "sleep"),
        (None, {"live": True}, False, "poll"),
        (1e-3, {"wait": "economy", "may_hog": True}, True, "economy"),
        (1e-3, {"controller_cpu": CORES[1 % len(CORES)]}, False, "poll"),
        (1e-3, {"controller_cpu": CORES[0], "wait": "economy"}, True, "economy"),
    ],
)
def test_when_the_controller_shares_the_plants_core(monkeypatch, period_s, case, shared, controllers_wait):
    monkeypatch.setattr(os, "sched_setscheduler", lambda *_: None)
    monkeypatch.setattr(machine, "cpu_quota", lambda: math.inf)
    plant, controller = on_two_cores(period_s, **case)
    assert None not in (plant["cpu"], controller["cpu"])
    assert (plant["cpu"] == controller["cpu"], controller["wait"]) == (shared, controllers_wait)


@pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")
def test_a_built_in_law_ranks_above_the_plant_that_polls_on_its_core(monkeypatch):
    monkeypatch.setattr(os, "sched_setscheduler", lambda *_: None)
    monkeypatch.setattr(machine, "cpu_quota", lambda: math.inf)
    assert [side["priority"] for side in on_two_cores(2e-4)] == [50, 51]
    assert [side["priority"] for side in on_two_cores(1e-3, may_hog=True, live=True)] == [50, 49]


@pytest.mark.skipif(len(CORES) < 2, reason="needs two cores")
def test_a_controller_that_stays_is_placed_afresh_for_each_flight(monkeypatch):
    monkeypatch.setattr(machine, "cpu_quota", lambda: math.inf)

    def flights():
        os.sched_setaffinity(threading.get_native_id(), CORES[:2])
        settings = Realtime(lock_memory=False, priority=0)
        with closing(Scheduler(settings, "controller", set())) as controller:
            for session, period_s in enumerate((2e-4, 1e-3, 2e-4)):
                os.sched_setaffinity(threading.get_native_id(), CORES[:2])
                with closing(Scheduler(settings, "plant", set())) as plant:
                    plant.apply(Clock(), period_s)
                    plant.open_session(session)
                    controller.apply(Clock(), period_s, session=session)
                    yield plant.granted["cpu"] == controller.granted["cpu"], controller.granted["wait"]

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(list, flights()).result() == [(True, "sleep"), (False, "poll"), (True, "sleep")]


def test_a_users_law_on_the_plants_core_ranks_below_it(monkeypatch):
    monkeypatch.setattr(os, "sched_setscheduler", lambda *_: None)
    plant, controller = (schedule(0.001, CORES[:1], *who)[0] for who in (["plant"], ["controller", True]))
    assert controller["priority"] < plant["priority"]
