"""The signals that pages plot against time, in groups. Angles are shown in degrees."""

from collections.abc import Iterable

from fcs import signals
from fcs.signals import SIGNALS, Signal, in_degrees


def _shown(names: Iterable[str]) -> list[Signal]:
    return [SIGNALS[in_degrees(name)] for name in names]


STATES = _shown(signals.STATES)
ESTIMATES = _shown(signals.ESTIMATES)
IDENTIFICATION = _shown(signals.ESTIMATE_ERRORS)
TRACKED = _shown(signals.OUTPUTS)
ATTITUDE = [signal for signal in STATES[:5] if signal not in TRACKED]
FLEXIBLE = STATES[5:]
REFERENCES = _shown(signals.REFERENCES)
TRACKING_ERRORS = _shown(signals.TRACKING_ERRORS)
ACTUATORS = _shown(signals.INPUTS)
COMMANDS = _shown(signals.COMMANDS)
ACTUATOR_RATES = _shown(signals.INPUT_RATES)
WEIGHTS = _shown(signals.WEIGHTS)
TIMINGS = _shown(signals.TIMINGS)

ALL = STATES + ESTIMATES + IDENTIFICATION + REFERENCES + TRACKING_ERRORS
ALL += ACTUATORS + COMMANDS + ACTUATOR_RATES + WEIGHTS + TIMINGS
