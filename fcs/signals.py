"""The one table of signals: every column of a record, and every signal derived from columns."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple


class Signal(NamedTuple):
    """A derived signal is `scale` times: the column `of`, `of` less `minus`, or the `rate` of `of`."""

    name: str
    unit: str  # empty for a pure number
    label: str
    of: str | None = None
    minus: str | None = None
    rate: bool = False
    scale: float = 1.0

    @property
    def source(self) -> str:
        """The column that determines whether this signal has a value."""
        return self.minus or self.of or self.name

    @property
    def title(self) -> str:
        return f"{self.label}, {self.unit}" if self.unit else self.label


_STATES = (  # in the order of types.pxd
    Signal("velocity_ft_s", "ft/s", "speed"),
    Signal("gamma_rad", "rad", "flight-path angle"),
    Signal("altitude_ft", "ft", "altitude"),
    Signal("alpha_rad", "rad", "angle of attack"),
    Signal("pitch_rate_rad_s", "rad/s", "pitch rate"),
    Signal("eta1", "", "mode 1"),
    Signal("eta1_rate", "1/s", "mode 1 rate"),
    Signal("eta2", "", "mode 2"),
    Signal("eta2_rate", "1/s", "mode 2 rate"),
    Signal("eta3", "", "mode 3"),
    Signal("eta3_rate", "1/s", "mode 3 rate"),
)


def _of_states(prefix: str, what: str) -> tuple[Signal, ...]:
    return tuple(Signal(prefix + state.name, state.unit, f"{state.label} {what}") for state in _STATES)


# The columns that each field of a recorded row holds. ring.pxd lays the fields out.
FIELDS = {
    "tick": (Signal("tick", "", "tick"),),
    "state": _STATES,
    "actuators": (Signal("phi", "", "phi"), Signal("elevator_rad", "rad", "elevator")),
    "command": (Signal("phi_cmd", "", "phi command"), Signal("elevator_cmd_rad", "rad", "elevator command")),
    "reference": (
        Signal("velocity_ref_ft_s", "ft/s", "speed reference"),
        Signal("altitude_ref_ft", "ft", "altitude reference"),
    ),
    "answer": (
        Signal("phi_answer", "", "phi answer"),
        Signal("elevator_answer_rad", "rad", "elevator answer"),
    ),
    "telemetry": (
        *_of_states("estimated_", "estimate"),
        Signal("beta_phi", "", "beta of phi"),
        Signal("beta_elevator", "", "beta of the elevator"),
    ),
    "round_trip_us": (Signal("round_trip_us", "us", "round trip"),),
    "lateness_us": (Signal("release_lateness_us", "us", "release lateness"),),
    "execution_us": (Signal("execution_us", "us", "controller step"),),
    "flags": (Signal("flags", "", "flags"),),
    "valid": (Signal("valid", "", "validity bits"),),
    "measured": _of_states("measured_", "as measured"),
}
TIME = Signal("time_s", "s", "time")
MARKS = (  # 0 or 1, each from a bit of `flags`
    Signal("missed", "", "missed deadline"),
    Signal("slipped", "", "slip"),
    Signal("late", "", "late answer"),
    Signal("session_start", "", "start of a session"),
    Signal("rejected", "", "rejected command"),
    Signal("waiting", "", "law not engaged"),
)


def _names(*fields: str) -> tuple[str, ...]:
    return tuple(signal.name for field in fields for signal in FIELDS[field])


STATES, INPUTS, COMMANDS = _names("state"), _names("actuators"), _names("command")
REFERENCES, ANSWERS, MEASURED = _names("reference"), _names("answer"), _names("measured")
TELEMETRY = _names("telemetry")
ESTIMATES, WEIGHTS = TELEMETRY[: len(STATES)], TELEMETRY[len(STATES) :]
TIMINGS = _names("round_trip_us", "lateness_us", "execution_us")
OUTPUTS = ("velocity_ft_s", "altitude_ft")  # the states that have references
TRACKING_ERRORS = ("velocity_error_ft_s", "altitude_error_ft")
INPUT_RATES = ("phi_rate_per_s", "elevator_rate_rad_s")
ESTIMATE_ERRORS = tuple(f"estimate_error_{name}" for name in STATES)


MAX_LAW_SIGNALS = 64
LAW_SIGNAL = r"[A-Za-z0-9_]{1,59}"  # with its prefix, this is a valid MATLAB name
LAW_PREFIX = "law_"


def is_law_signal(name: str) -> bool:
    """Return whether `name` is the column of one of a law's own signals."""
    return bool(re.fullmatch(LAW_PREFIX + LAW_SIGNAL, name))


def lookup(name: str) -> Signal:
    return Signal(name, "", name.removeprefix(LAW_PREFIX)) if is_law_signal(name) else SIGNALS[name]


def in_degrees(name: str) -> str:
    """The name of the same signal in degrees, if it is in radians."""
    return name.replace("_rad", "_deg")


def _all() -> Iterator[Signal]:
    yield TIME
    yield from (signal for field, signals in FIELDS.items() for signal in signals if field != "flags")
    yield from MARKS
    yield Signal(TRACKING_ERRORS[0], "ft/s", "speed error", of=OUTPUTS[0], minus=REFERENCES[0])
    yield Signal(TRACKING_ERRORS[1], "ft", "altitude error", of=OUTPUTS[1], minus=REFERENCES[1])
    yield Signal(INPUT_RATES[0], "1/s", "phi rate", of=INPUTS[0], rate=True)
    yield Signal(INPUT_RATES[1], "rad/s", "elevator rate", of=INPUTS[1], rate=True)
    for name, state, estimate in zip(ESTIMATE_ERRORS, _STATES, ESTIMATES, strict=True):
        yield Signal(name, state.unit, f"{state.label} less its estimate", of=state.name, minus=estimate)


def _in_degrees(signal: Signal) -> Signal:
    name, unit = in_degrees(signal.name), signal.unit.replace("rad", "deg")
    return signal._replace(name=name, unit=unit, of=signal.of or signal.name, scale=math.degrees(1))


SIGNALS = {signal.name: signal for signal in _all()}
SIGNALS |= {in_degrees(name): _in_degrees(signal) for name, signal in SIGNALS.items() if "rad" in signal.unit}
