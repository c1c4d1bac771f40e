"""What the pages plot against time: each signal's title, and how it follows from recorded rows."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fcs import signals
from hil.reports.decimation import Values
from plant_server.record import run_folder
from plant_server.verdict.wording import TIMING_TITLES

DEGREES = math.degrees(1)
MODES = [(f"mode {mode}{rate}", unit) for mode in "123" for rate, unit in (("", ""), (" rate", "1/s"))]
NAMES = (("speed", "ft/s"), ("flight-path angle", "deg"), ("altitude", "ft"), ("angle of attack", "deg"))
NAMES_AND_UNITS = dict(zip(signals.STATES, (*NAMES, ("pitch rate", "deg/s"), *MODES), strict=True))
NAMES_AND_UNITS |= dict(zip(signals.INPUTS, (("phi", ""), ("elevator", "deg")), strict=True))
OUTPUTS = ("velocity_ft_s", "altitude_ft")


class Signal(NamedTuple):
    title: str
    column: str
    scale: float = 1.0
    minus: str | None = None
    rate: bool = False  # the slope from the row before

    def of(self, column: Callable[[str], Values]) -> Values:
        with np.errstate(all="ignore"):  # a law's estimates may overflow
            values = column(self.column) - column(self.minus) if self.minus else column(self.column)
            if self.rate:
                values = np.append(np.nan, np.diff(values) / np.diff(column("time_s")))
            return values if self.scale == 1 else values * self.scale


def _like(name: str, what: str, column: str, minus: str | None = None, *, rate: bool = False) -> Signal:
    """In the units that the state or input `name` is shown in."""
    noun, unit = NAMES_AND_UNITS[name]
    title = ", ".join(filter(None, [f"{noun} {what}".strip(), f"{unit or 1}/s" if rate else unit]))
    return Signal(title, column, DEGREES if "deg" in unit else 1.0, minus, rate)


_ESTIMATED = list(zip(signals.STATES, signals.ESTIMATES, strict=True))
_REFERRED = list(zip(OUTPUTS, run_folder.REFERENCES, strict=True))

STATES = [_like(name, "", name) for name in signals.STATES]
ESTIMATES = [_like(name, "estimate", estimate) for name, estimate in _ESTIMATED]
IDENTIFICATION = [_like(name, "less its estimate", name, estimate) for name, estimate in _ESTIMATED]
TRACKED = [_like(name, "", name) for name in OUTPUTS]
ATTITUDE = [signal for signal in STATES[:5] if signal not in TRACKED]
FLEXIBLE = STATES[5:]
REFERENCES = [_like(name, "reference", reference) for name, reference in _REFERRED]
TRACKING_ERRORS = [_like(name, "error", name, reference) for name, reference in _REFERRED]
ACTUATORS = [_like(name, "", name) for name in signals.INPUTS]
COMMANDS = [
    _like(name, "command", sent) for name, sent in zip(signals.INPUTS, run_folder.COMMANDS, strict=True)
]
ACTUATOR_RATES = [_like(name, "rate", name, rate=True) for name in signals.INPUTS]
WEIGHTS = [Signal("beta of phi", "beta_phi"), Signal("beta of the elevator", "beta_elevator")]
TIMINGS = [Signal(f"{title}, us", name) for name, title in TIMING_TITLES.items()]

ALL = STATES + ESTIMATES + IDENTIFICATION + REFERENCES + TRACKING_ERRORS
ALL += ACTUATORS + COMMANDS + ACTUATOR_RATES + WEIGHTS + TIMINGS
