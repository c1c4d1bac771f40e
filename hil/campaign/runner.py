"""Runs a campaign to its end, or on from where it stopped."""

import math
import os
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from pathlib import Path

from msgspec.structs import replace

from fcs.errors import InputError
from fcs.realtime import lifetime, machine
from hil.campaign import folder as campaign_folder
from hil.campaign.dispersion import disperse
from hil.campaign.folder import Campaign
from hil.campaign.workers import Outcome, fly_case, pool
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import TelemetrySettings

MAX_RUNS = 100_000
MAX_WORKERS = 1024


def run(
    plan: Plan,
    runs: int,
    out: Path,
    workers: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[int], None] = lambda done: None,
) -> Campaign:
    """After Ctrl-C it returns what there is, marked incomplete. `plan` has its controller filled in."""
    cores = math.ceil(min(len(os.sched_getaffinity(0)), machine.cpu_quota()))
    for name, value, most in (
        ("runs", runs, MAX_RUNS),
        ("workers", cores if workers is None else workers, MAX_WORKERS),
    ):
        if not 1 <= value <= most:
            raise InputError(f"{name}: expected 1 to {most:,}, got {value}")
    levels = plan.vehicle.fuel.level
    if not all(levels[0] <= fuel <= levels[-1] for fuel in plan.scenario.dispersion.fuel):
        raise InputError(
            f"{plan.source}: dispersion.fuel: the vehicle's table covers {levels[0]:g} to {levels[-1]:g}"
        )
    scenario = replace(plan.scenario, telemetry=TelemetrySettings())

    with (
        pool(min(workers or cores, runs), scheduler) as (executor, window),
        lifetime.on_stop_signal(lambda: None) as signals,
        campaign_folder.journal(out, plan, runs) as (done, add),
    ):
        waiting = [case for case in reversed(range(runs)) if case not in done]
        flying: set[Future[Outcome]] = set()
        while (waiting or flying) and not signals:
            on_progress(runs - len(waiting) - len(flying))
            try:
                while waiting and len(flying) < window:
                    dispersed = disperse(scenario, plan.vehicle, case := waiting.pop())
                    campaign_folder.write_case(out, case, *dispersed)
                    flying.add(executor.submit(fly_case, case, *dispersed))
                landed, flying = wait(flying, 0.2, FIRST_COMPLETED)
                for flight in landed:
                    add(flight.result())
            except BrokenExecutor:
                if not signals:
                    raise ChildProcessError("a worker died; run the same command again to resume") from None
    return campaign_folder.open_campaign(out)
