"""The tables of a campaign or a sweep, for the terminal and the page."""

import re
from collections.abc import Iterator

from msgspec.structs import astuple

from fcs.signals import SIGNALS
from hil.campaign.cases import EFFORT, PEAKS, TRACKING, Outcome
from hil.campaign.dispersion import FACTOR
from hil.campaign.results import Campaign, Results, Sweep, requirement_column
from hil.pasting import pasteable
from hil.reports.tables import Judged, Table

TITLES = (
    "peak speed error, ft/s",
    "peak altitude error, ft",
    "final speed error, ft/s",
    "final altitude error, ft",
)
FIGURES = dict(zip((*TRACKING, EFFORT), (*TITLES, "RMS elevator rate, deg/s"), strict=True))
BRIEF = ("speed, ft/s", "altitude, ft", "elevator, deg/s", "verdict")
MOST_CASES, MOST_FAILURES = 200, 50


def tables(results: Campaign | Sweep) -> Iterator[Table]:
    yield from _campaign(results) if isinstance(results, Campaign) else _sweep(results)
    if tallies := results.tallies():
        header = ["requirement", "cases that met it", "worst case", "worst", "at, s", "margin", "unit"]
        units = results.units()
        rows = [[*astuple(one), units.get(requirement_column(one.name, "worst"), "")] for one in tallies]
        yield Table("Requirements", header, rows)


def failures(results: Results) -> Iterator[Table]:
    rows = [[outcome.case, outcome.fuel, outcome.reasons] for outcome in results.flown if not outcome.passed]
    if rows:
        cut = f", the first {MOST_FAILURES}" if len(rows) > MOST_FAILURES else ""
        yield Table(f"Failed flights: {len(rows):,}{cut}", ["case", "fuel", "reasons"], rows[:MOST_FAILURES])


def headline(results: Results) -> str:
    """Return the result in one line: how many cases passed, or the limit that a bisection found."""
    header = results.header
    if isinstance(results, Sweep) and header.bisection:
        key, wrong = header.inputs[0], header.bisection.wrong_end(results.flown)
        if wrong or results.passes is None:
            return f"no limit of {key} was found" + (f": {wrong}" if wrong else "")
        return f"{key} passes at {results.passes:.10g} and fails at {results.fails:.10g}"
    return f"{sum(outcome.passed for outcome in results.flown)} of {header.runs} passed"


def fly_alone(results: Campaign | Sweep) -> tuple[str, str]:
    """A title, and the command that flies the case most worth a look."""
    if isinstance(results, Campaign):
        case = results.worst(PEAKS[1])[0].case
    else:
        failed = [outcome.case for outcome in results.flown if not outcome.passed] or [results.flown[0].case]
        case = failed[-1 if results.header.bisection else 0]
    return f"to fly case {case}", pasteable("run", results.scenario(case), "--mode", "inprocess")


def effect_title(effect: str) -> str:
    name = effect.removeprefix("requirement.").removesuffix(".margin")
    return FIGURES.get(effect) or (effect if name == effect else f"margin of {name}")


def draw_title(draw: str) -> str:
    """Return a readable title for one of a campaign's draws."""
    name = draw.removeprefix(FACTOR)
    if term := re.fullmatch(r"(\w+)\.(alpha|elevator|canard|eta)\[(\d)\]", name):
        coefficient, by, index = term[1], term[2], int(term[3])
        power = index + (by != "alpha")
        what = f"mode {index + 1}" if by == "eta" else ("constant", by, f"{by} squared", f"{by} cubed")[power]
        return f"{_words(coefficient)}: {what} term"
    if fault := re.fullmatch(r"faults\[(\d+)\]\.(\w+)", name):
        return f"{'start' if fault[2] == 'start_s' else 'size'} of fault {int(fault[1]) + 1}"
    coefficient, _, by = name.replace(".table.", ".").partition(".")
    if by:
        return f"{_words(coefficient)}: " + (
            "level" if by in ("table", "centre") else f"slope by {_input_title(by)}"
        )
    return {"fuel": "fuel level", "delay_ticks": "delay"}.get(name, _words(name))


def _input_title(key: str) -> str:
    return SIGNALS[key].label if key in SIGNALS else _words(key)


def _words(name: str) -> str:
    return re.sub(r"(?<=mode)(?=\d)", " ", name).replace("_", " ")


def _campaign(campaign: Campaign) -> Iterator[Table]:
    yield Table(
        f"{campaign.header.law}: {campaign['passed'].sum()} of {len(campaign.flown)} flights passed",
        ["", "p50", "p95", "max"],
        [[title, *astuple(campaign.spread(figure))] for figure, title in FIGURES.items()],
    )
    pairs = zip(*map(campaign.worst, PEAKS), strict=True)
    worst = {outcome.case: outcome for pair in pairs for outcome in pair}
    rows = [[outcome.case, outcome.fuel, *_brief(outcome)] for outcome in worst.values()]
    yield Table("Worst cases, with their peak errors and RMS elevator rate", ["case", "fuel", *BRIEF], rows)
    drivers = [
        [
            effect_title(effect),
            "; ".join(f"{draw_title(one.name)} {one.correlation:+.2f}" for one in found[:3]),
        ]
        for effect, found in campaign.drivers.items()
        if found
    ]
    if drivers:
        yield Table("What drives them", ["effect", "draws, with their rank correlations"], drivers)


def _sweep(sweep: Sweep) -> Iterator[Table]:
    """Yield the table of a sweep's cases. If there are too many to list, failures come first."""
    listed, title = sweep.flown, f"Cases of {sweep.header.law}, with their peak errors and RMS elevator rate"
    if len(listed) > MOST_CASES:
        listed = sorted(listed, key=lambda outcome: outcome.passed)[:MOST_CASES]
        title += f": {MOST_CASES} of {len(sweep.flown):,}, failures first"
    rows = [[outcome.case, *map(str, outcome.inputs), *_brief(outcome)] for outcome in listed]
    yield Table(title, ["case", *sweep.header.inputs, *BRIEF], rows)


def _brief(outcome: Outcome) -> list[object]:
    """Return a case's figures and verdict as cells. A failure shows the start of its first reason."""
    reason = re.split(r"[:;] ", re.sub(r"^case \d+: start: ", "", outcome.reasons))[0]
    return [
        *(getattr(outcome, name) for name in (*PEAKS, EFFORT)),
        Judged(not reason, "fail" if reason else "pass", reason),
    ]
