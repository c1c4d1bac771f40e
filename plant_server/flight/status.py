"""Reports the status of a flight in progress."""

from msgspec.structs import replace

from fcs.tables import to_plain
from plant_server.flight.driver import Driver, figures
from plant_server.flight.recorder import Recorder
from plant_server.flight.requests import Standing, Status
from plant_server.record.rows import Columns
from plant_server.record.summary import Checked
from plant_server.verdict import limits, requirements, wording
from plant_server.world.faults import AnyFault


def signals(columns: Columns | None) -> dict[str, float]:
    """Every signal of the last row, the derived ones too."""
    if columns is None or not len(columns):
        return {}
    return {name: columns[name][-1].item() for name in columns.all_names}


def of(driver: Driver, recorder: Recorder, faults: dict[int, AnyFault]) -> Status:
    flight, scenario, summary = driver.flight, driver.plan.scenario, figures(driver, recorder)
    checks = summary.requirements or []
    standings = list(map(_standing, checks))
    failing = [one for one, standing in zip(checks, standings, strict=True) if standing.state == "failing"]
    settings = driver.tunable and dict(driver.tunable)
    for tick, changes in scenario.retune_schedule:
        if settings and tick <= flight.tick + 1 - flight.steering.held:
            settings |= {key: value for key, value in changes.items() if key in settings}
    return Status(
        tick=flight.tick,
        ticks=flight.ticks,
        rate_hz=scenario.rate_hz,
        mode=driver.mode,
        law=driver.law,
        paused=flight.steering.held,
        link=driver.link_state(),
        timing=summary.timing,
        reasons=list(limits.broken(scenario, replace(summary, requirements=failing))),
        requirements=standings,
        faults={number: to_plain(fault) for number, fault in faults.items()},
        settings=settings,
    )


def _standing(checked: Checked) -> Standing:
    if checked.note == requirements.NOT_BEGUN:
        return Standing(checked.name, "not begun", f"{checked.signal}: {checked.limit}")
    if checked.note == requirements.UNFINISHED:
        return Standing(checked.name, "met so far", wording.outcome(replace(checked, note=None)))
    return Standing(checked.name, "met" if checked.passed else "failing", wording.outcome(checked))
