"""Any signals of one or several runs, as a figure for print."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from matplotlib.figure import Figure

from fcs.errors import InputError
from fcs.signals import Signal, lookup
from fcs.tables import suggestion
from hil.reports import digest, panels, printing, signals, style
from hil.reports.charts import Axis, Chart, Panel
from hil.reports.digest import Digest
from plant_server.record.reading import Record
from plant_server.record.rows import Columns

POINTS = 100_000  # of one curve; a window with no more rows is drawn sample by sample
MOST_PANELS, MOST_OVERLAID = 24, len(style.DASHES)
NARROWEST_MM, WIDEST_MM = 40, 1000


def plot(
    runs: Sequence[tuple[str, Record]],
    names: Sequence[str],
    from_s: float | None,
    to_s: float | None,
    width: str | float,
) -> Figure:
    """Draw (label, record) pairs. Each of `names` is a panel, and may be a comma-separated list."""
    width_mm = _width_mm(width)
    if not runs or not 1 <= len(names) <= MOST_PANELS:
        raise InputError(f"a plot needs at least one run, and from 1 to {MOST_PANELS} panels of signals")
    groups = [_signals(name, runs) for name in names]
    shown = list(dict.fromkeys(signal for group in groups for signal in group))
    start_s, end_s = -math.inf if from_s is None else from_s, math.inf if to_s is None else to_s
    if not start_s < end_s:
        raise InputError(f"the window from {start_s:g} s to {end_s:g} s is empty")
    flights = []
    for label, run in runs:
        columns = _window(run.columns, start_s, end_s)
        present = [signal for signal in shown if signal.name in columns]
        source = digest.Source(label, run.law, columns, run.plan().scenario.record.every)
        flights.append(flight := digest.digest(source, present, POINTS))
        if not flight.curves:
            raise InputError(f"{label}: {_why_nothing(run.columns, columns, shown)}")
    for signal in shown:
        if not any(signal in flight.curves for flight in flights):
            raise InputError(f"signal {signal.name}: no run has a value of it in that window")
    across = Axis(range=(max(start_s, 0), min(end_s, max(flight.end_s for flight in flights))))
    drawn = [_panel(flights, group, across) for group in groups]
    columns_across = 2 if width_mm >= printing.WIDTHS_MM["page"] and len(drawn) > 3 else 1
    return printing.figure(Chart("", drawn, panels.SECONDS, columns_across), width_mm)


def _width_mm(width: str | float) -> float:
    try:
        width_mm = printing.WIDTHS_MM.get(str(width)) or float(width)
    except ValueError:
        width_mm = math.nan
    if not NARROWEST_MM <= width_mm <= WIDEST_MM:
        raise InputError(f"width: expected column, page, or {NARROWEST_MM} to {WIDEST_MM:,} mm, got {width}")
    return width_mm


def _signals(names: str, runs: Sequence[tuple[str, Record]]) -> list[Signal]:
    known = {name for _, run in runs for name in run.columns.all_names}
    listed = [name.strip() for name in names.split(",")]
    for name in listed:
        if name not in known:
            raise InputError(f"signal {name}: no run has it{suggestion(name, known)}")
    group = list(map(lookup, dict.fromkeys(listed)))
    if len(group) > MOST_OVERLAID or len({signal.unit for signal in group}) > 1:
        raise InputError(f"signal {names}: a panel takes up to {MOST_OVERLAID} signals, of one unit")
    return group


def _window(columns: Columns, start_s: float, end_s: float) -> Columns:
    ticks = columns.rows["tick"]

    def time_of(tick: int) -> float:
        return tick / columns.rate_hz

    return columns.part(bisect_left(ticks, start_s, key=time_of), bisect_right(ticks, end_s, key=time_of))


def _why_nothing(whole: Columns, window: Columns, shown: Sequence[Signal]) -> str:
    if len(window):
        return f"it has no value of {' or '.join(signal.name for signal in shown)} in that window"
    ends = f"; it ends at {whole.rows['tick'][-1] / whole.rate_hz:.10g} s" if len(whole) else ""
    return f"it has no tick in that window{ends}"


def _panel(flights: Sequence[Digest], group: Sequence[Signal], across: Axis) -> Panel:
    """Draw a group of signals. The colour tells the run, and the dash tells the signal."""
    panel, keys = Panel(group[0].title, x_axis=across), {}
    for signal, dash in zip(group, style.DASHES, strict=False):
        # A single run needs no colour to tell it by, and a reference is the same in every figure.
        is_black = dash != "solid" and (len(flights) == 1 or signal in signals.REFERENCES)
        for flight, pen in panels.with_pens(flights):
            if signal in flight.curves:
                own = style.Pen(
                    style.REFERENCE if is_black else pen.colour, pen.dash if len(group) == 1 else dash
                )
                name = "" if is_black else flight.name
                panel.series += panels.drawn(name, flight.curves[signal], own, sparse=flight.thinned)
                keys[signal.label] = own if is_black or len(flights) == 1 else style.Pen(style.NEUTRAL, dash)
    if len(group) > 1:
        panel.keys = keys
        if not all(signal in signals.REFERENCES for signal in group[1:]):
            panel.title = group[0].unit or "value"
    return panel
