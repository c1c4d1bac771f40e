"""A benchmark's results: their stored form, their tables, and their comparison with saved ones."""

import os
import platform
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from fcs.errors import InputError
from fcs.signals import SIGNALS, TIMINGS
from hil.bench.cases import HOLDS_UNDER, Condition, Measured
from hil.reports.tables import Table
from plant_server.record.build import build

FILE = "bench.json"


class Results(msgspec.Struct, kw_only=True):
    version: Literal[1] = 1
    machine: dict[str, str]
    duration_s: float  # of each case
    highest_rate_hz: dict[str, float | None]  # for each setting
    recommended: (
        Condition | None
    )  # the fastest case that held on the first link; of equals, with ZeroMQ frames
    cases: list[Measured]


def collect(cases: list[Measured], duration_s: float) -> Results:
    machine = build() | {"cores": str(len(os.sched_getaffinity(0))), "kernel": platform.release()}
    highest: dict[str, float | None] = {}
    for measured in cases:
        setting = measured.case.setting()
        highest[setting] = max(highest.get(setting) or 0, measured.case.rate_hz * measured.holds) or None
    first = cases[0].case
    held = [
        one.case
        for one in cases
        if one.holds and replace(one.case, frames=first.frames).setting() == first.setting()
    ]
    best = max(held, key=lambda case: (case.rate_hz, case.frames == "zeromq"), default=None)
    return Results(
        machine=machine, recommended=best, duration_s=duration_s, highest_rate_hz=highest, cases=cases
    )


def advice(results: Results) -> str:
    if best := results.recommended:
        keys = (
            f'rate_hz = {best.rate_hz:g}, delay_ticks = {best.delay_ticks} and link.frames = "{best.frames}"'
        )
        return f"recommended: {keys} ({best.setting()})"
    return "none of the rates tried could be held; see hil doctor"


def load(path: Path) -> Results:
    path = path / FILE if path.is_dir() else path
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=Results)
    except (ValueError, msgspec.MsgspecError) as error:
        raise InputError(f"{path}: not a result of hil bench: {error}") from None


def tables(results: Results, saved: Results | None) -> list[Table]:
    cases = results.cases
    deadlines = Table(
        f"Deadlines, {results.duration_s:g} s each; holding is under {HOLDS_UNDER:.1%} misses and slips",
        ["case", "misses", "slips", "holds", "CPU %", "granted"],
        [[one.case.title(), one.missed_deadlines, one.slips, one.holds, *_granted(one)] for one in cases],
    )
    timings = [
        Table(
            SIGNALS[key].title.capitalize(),
            ["case", "p50", "p99", "p99.9", "max"],
            [[one.case.title(), *one.figures[key].values()] for one in cases],
        )
        for key in TIMINGS
    ]
    budget = Table(
        "Where a tick's time goes: medians, us",
        ["case", "release", "link", "law", "period"],
        [[one.case.title(), *_budget(one), round(1e6 / one.case.rate_hz)] for one in cases],
    )
    highest = Table(
        "Highest rate that held, of those tried",
        ["setting", "Hz"],
        [[setting, round(rate) if rate else "none"] for setting, rate in results.highest_rate_hz.items()],
    )
    return [*timings, budget, deadlines, highest, *([_comparison(results, saved)] if saved else [])]


def _granted(measured: Measured) -> list[str]:
    sides = [side or {} for side in measured.realtime.values()]
    policies = {
        f"{'fifo' if side.get('priority') else 'normal'} {side.get('wait')}" for side in sides if side
    }
    return [
        " + ".join(f"{side.get('cpu_percent', float('nan')):.0f}" for side in sides),
        ", ".join(sorted(policies)),
    ]


def _budget(measured: Measured) -> list[float | None]:
    figures = measured.figures
    return [figures["release_lateness_us"]["p50"], measured.link_us, figures["execution_us"]["p50"]]


def _comparison(results: Results, saved: Results) -> Table:
    before = {one.case: one for one in saved.cases}

    def change(old: Measured, new: Measured, percentile: str) -> str:
        was, now = (one.figures["round_trip_us"][percentile] for one in (old, new))
        return f"{was:.1f} > {now:.1f} ({now / was - 1:+.0%})" if was and now else "-"

    def row(new: Measured) -> list[object]:
        if not (old := before.get(new.case)):
            return [new.case.title(), "not in the saved result", "-", "-"]
        untimely = f"{old.untimely:.2%} > {new.untimely:.2%}"
        return [new.case.title(), change(old, new, "p50"), change(old, new, "p99"), untimely]

    elsewhere = "" if saved.machine == results.machine else ", which is from another machine or release"
    return Table(
        f"Against the saved result{elsewhere}",
        ["case", "round trip p50, us", "p99, us", "misses and slips"],
        [row(one) for one in results.cases],
    )
