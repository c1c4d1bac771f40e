"""Flies the cases of a campaign, on this machine's cores or on a Dask cluster."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any

import msgspec

from fcs.errors import InputError
from hil.flying.inprocess import fly_unrecorded
from hil.flying.prepare import with_controller
from plant_server.scenario.plan import make_plan
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.spec import Vehicle

Outcome = dict[str, Any]


def fly_case(case: int, scenario: Scenario, vehicle: Vehicle) -> Outcome:
    """One row of the table of results."""
    row = {"case": case, "fuel": scenario.fuel, "seed": scenario.seed}
    try:
        plan = make_plan(scenario, vehicle, f"case {case}")
    except InputError as error:
        return row | {"passed": False, "reasons": str(error), "ticks": 0}
    summary = msgspec.to_builtins(fly_unrecorded(with_controller(plan)))
    verdict = {"passed": summary["verdict"] == "pass", "reasons": "; ".join(summary["reasons"])}
    flown = {key: summary[key] for key in ("ticks", "trajectory_sha256")}
    return {**row, **verdict, **flown, **summary["tracking"], **summary["effort"]}


@contextmanager
def pool(workers: int, scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many cases to keep under way on it."""
    if scheduler is None:
        import loky  # unlike the standard pool, it does not run the user's script again in each worker

        executor = loky.ProcessPoolExecutor(
            workers, initializer=_follow, initargs=(os.getpid(),), env={"OPENBLAS_NUM_THREADS": "1"}
        )
        try:
            yield executor, 2 * workers
        finally:
            executor.shutdown(kill_workers=True)  # a case can take minutes
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask; in a clone, run: pip install ".[dask]"') from None
    with Client(scheduler, timeout=10, set_as_default=False) as client:
        yield client.get_executor(pure=False), max(64, 4 * sum(client.nthreads().values()))


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end when it does."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
