"""A sweep: every combination of the values of some keys, or a bisection on one key."""

import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from fcs.errors import InputError
from fcs.tables import to_plain
from hil.campaign import folder
from hil.campaign.bisection import Bisection
from hil.campaign.cases import Case
from hil.campaign.results import Sweep, open_sweep
from hil.campaign.runner import Runner, running, without_telemetry
from hil.campaign.workers import PoolOptions
from hil.flying.laws import Asked, Finder
from hil.flying.prepare import check_law, load, with_controller
from plant_server.scenario import checks, usage
from plant_server.scenario.overrides import describe, steps
from plant_server.scenario.plan import make_plan
from plant_server.vehicle.trim import TrimError

MAX_CASES = 10_000
RESOLUTION = 1e-3  # of the span between the two ends, unless one is given


@dataclass(frozen=True)
class Base:
    """What all cases share."""

    file: Path | None
    overrides: Mapping[str, Any]
    law: Asked

    def case(self, values: dict[str, Any]) -> Case:
        """Return what `hil run` would fly with these values.

        A case that cannot be trimmed is not refused here; it fails when it is flown.
        """
        law_sha256 = None
        try:
            scenario, vehicle, source = load(
                self.file, {**self.overrides, **values}, self.law.name, None, usage.SWEEP
            )
            checks.check_mode(scenario, "inprocess", source)
            with suppress(TrimError):
                setup = with_controller(make_plan(scenario, vehicle, source), self._find)
                check_law(setup)
                scenario, law_sha256 = setup.plan.scenario, setup.controller.spec.code_sha256
        except InputError as error:
            raise InputError(f"{error} (with {describe(values)})") from None
        return Case(without_telemetry(scenario), vehicle, values, law_sha256, self.law.unnamed)

    @cached_property
    def _find(self) -> Finder:
        """A finder that loads each law once, so that all cases fly the same code."""
        find = cache(lambda name: self.law.find(name, self.file or "scenario"))
        return lambda name, source: find(name)

    def check_keys(self, varied: Sequence[str]) -> None:
        """Refuse a varied key that would overwrite an override or another varied key."""
        fixed = [*usage.keys(self.overrides), *(["controller.law"] if self.law.name else [])]
        dotted = [".".join(steps(key)) for key in varied]
        for index, key in enumerate(dotted):
            for other in (*fixed, *dotted[:index]):
                if f"{other}.".startswith(f"{key}."):
                    raise InputError(f"{varied[index]}: varying it would undo the value given for {other}")


def fly(
    base: Base,
    vary: Mapping[str, Sequence[Any]],
    find: Mapping[str, Sequence[Any]],
    resolution: float | None,
    out: Path | None,
    pool_options: PoolOptions,
) -> Sweep:
    """Fly the sweep. After Ctrl-C, return the results so far, marked incomplete."""
    if bool(vary) == bool(find) or len(find) > 1:
        raise InputError("give either keys to vary, or one key to find the limit of")
    if vary and resolution is not None:
        raise InputError("resolution: it would be ignored, because only a bisection has one")
    base.check_keys([*vary, *find])
    for key, values in {**vary, **find}.items():
        if not isinstance(values, list | tuple) or not values:
            raise InputError(f"{key}: expected a list of values, got {values!r}")
    if vary:
        return _combinations(base, vary, out, pool_options)
    ((key, ends),) = find.items()
    return _bisect(base, key, ends, resolution, out, pool_options)


def _combinations(
    base: Base, vary: Mapping[str, Sequence[Any]], out: Path | None, pool_options: PoolOptions
) -> Sweep:
    if (count := math.prod(map(len, vary.values()))) > MAX_CASES:
        raise InputError(f"{count:,} combinations are more than the limit of {MAX_CASES:,}")
    cases = [base.case(dict(zip(vary, values, strict=True))) for values in itertools.product(*vary.values())]
    header = folder.describe(cases, count, varied=list(map(list, vary.values())))
    with running(out, header, cases[0], pool_options) as runner:
        _fly(runner, cases, 0, count)
    return open_sweep(runner.journal.folder)


def _bisect(
    base: Base,
    key: str,
    ends: Sequence[Any],
    resolution: float | None,
    out: Path | None,
    pool_options: PoolOptions,
) -> Sweep:
    if (
        len(ends) != 2
        or not all(type(end) in (int, float) and math.isfinite(end) for end in ends)
        or ends[0] == ends[1]
    ):
        raise InputError(f"{key}: expected two different numbers, one that passes and one that fails")
    if resolution is not None and not 0 < resolution < math.inf:
        raise InputError(f"resolution: expected a number above zero, got {resolution}")
    first = base.case({key: ends[0]})
    if _is_whole(first, key) and type(ends[1]) is int:
        bisection = Bisection(ends[0], ends[1], max(1, int(resolution or 1)))
    else:
        bisection = Bisection(
            float(ends[0]), float(ends[1]), float(resolution or RESOLUTION * abs(ends[1] - ends[0]))
        )
    cases = [base.case({key: end}) for end in (bisection.passing, bisection.failing)]
    total = 2 + max(0, math.ceil(math.log2(abs(ends[1] - ends[0]) / bisection.resolution)))
    with running(out, folder.describe(cases, 2, bisection=bisection), cases[0], pool_options) as runner:
        flown = 0
        while flown < len(cases):
            _fly(runner, cases, flown, total)
            if runner.signals:
                break
            flown = len(cases)
            value = bisection.next_value([runner.journal.done[number] for number in range(flown)])
            if value is not None:
                cases.append(base.case({key: value}))
    return open_sweep(runner.journal.folder)


def _fly(runner: Runner, cases: Sequence[Case], first: int, total: int) -> None:
    """Fly the cases from `first` on.

    Cases already flown are checked to be unchanged, since a varied key may name a file that has been edited.
    """
    numbers = range(first, len(cases))
    for number in runner.journal.done.keys() & numbers:
        folder.check_same(folder.case_folder(runner.journal.folder, number), cases[number], "sweep")
    runner.fly(numbers, cases.__getitem__, total)


def _is_whole(case: Case, key: str) -> bool:
    """Whether the key takes only integers. Loading the scenario turns any other key's value into a float."""
    value: Any = to_plain(case.scenario)
    for step in steps(key):
        value = value[int(step)] if isinstance(value, list) else value.get(step, {})
    return type(value) is int
