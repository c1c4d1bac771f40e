"""The `[[excitation]]` of a scenario: signals added to both commands while the loop is closed."""

import cmath
import math
import random
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from fcs.tables import NonNegative, Positive
from plant_server.world.faults import ActuatorFault, Fault, Parts, whole_ticks
from plant_server.world.schedule import Effect
from plant_server.world.stimuli import Stimulus

MAX_HARMONICS = 200
MAX_PERIOD_TICKS = 2_000_000
FIRST_GAP, GAP_EVERY = 5, 13

Seconds = Annotated[float, Meta(gt=0, le=1e4)]


class Excitation(Fault, frozen=True):
    phi: NonNegative = 0.15  # the peak of each signal
    elevator_deg: NonNegative = 4.0

    def peaks(self) -> tuple[float, float]:
        return self.phi, math.radians(self.elevator_deg)


class Multisine(Excitation, frozen=True):
    """The actuators take alternate harmonics of one period, so their signals are orthogonal over it."""

    period_s: Seconds = 10.0
    low_hz: Positive = 0.2
    high_hz: Annotated[float, Meta(gt=0, le=1000)] = 2.5

    def __post_init__(self) -> None:
        if not 2 <= len(self.harmonics()) <= MAX_HARMONICS:
            count = len(self.harmonics())
            raise ValueError(
                f"low_hz to high_hz holds {count} harmonics of period_s; 2 to {MAX_HARMONICS} are needed"
            )

    def harmonics(self) -> range:
        return range(
            math.ceil(self.low_hz * self.period_s - 1e-9) or 1, int(self.high_hz * self.period_s + 1e-9) + 1
        )

    def parts(self, rate_hz: float) -> Parts:
        for channel, peak in enumerate(self.peaks()):
            harmonics = np.array(self.harmonics()[channel::2])
            order = np.arange(len(harmonics))
            phases = -np.pi * order * (order + 1) / len(harmonics)  # Schroeder's, for a low peak factor
            turns = np.linspace(0, 2 * np.pi, min(64 * harmonics[-1], 20_000))[:, None]
            amplitude = float(f"{peak / np.abs(np.sin(turns * harmonics + phases).sum(1)).max():.9g}")
            for harmonic, phase in zip(harmonics.tolist(), phases.tolist(), strict=True):
                per_tick = 2 * math.pi * harmonic / (self.period_s * rate_hz)
                yield "vehicle", Stimulus(Effect.SINE, channel, amplitude, per_tick, memory=phase)


class RandomSteps(Excitation, frozen=True):
    """Each signal jumps to a new uniform level at random, on average every `hold_s`."""

    phi: NonNegative = 0.1
    elevator_deg: NonNegative = 1.5
    hold_s: Seconds = 0.7

    def parts(self, rate_hz: float) -> Parts:
        for channel, peak in enumerate(self.peaks()):
            yield "vehicle", Stimulus(Effect.STEPS, channel, peak, 1 / whole_ticks(self.hold_s, rate_hz))


class Broadband(ActuatorFault, frozen=True):
    """A multisine on one actuator, with nearly every harmonic of its period. `hil margins` uses two."""

    peak: NonNegative  # in units of phi, or in radians of elevator
    period_s: Seconds = 40.0
    high_hz: Annotated[float, Meta(gt=0, le=1000)] = 25.0

    def period_ticks(self, rate_hz: float) -> int:
        return whole_ticks(self.period_s, rate_hz)

    def harmonics(self) -> range:
        return range(1, max(1, int(self.high_hz * self.period_s)) + 1)

    def excited(self) -> NDArray[np.int64]:
        """Return the excited harmonics. A few are left out, so any response at those measures distortion."""
        every = np.array(self.harmonics())
        return np.asarray(every[every % GAP_EVERY != FIRST_GAP])

    def one_period(self, rate_hz: float) -> NDArray[np.float64]:
        """Return one period, with equal power in each octave and fixed pseudo-random phases."""
        ticks, excited, draw = self.period_ticks(rate_hz), self.excited(), random.Random(0).random
        spectrum = np.zeros(ticks // 2 + 1, complex)
        spectrum[excited] = [cmath.rect(max(k, 10) ** -0.5, math.tau * draw()) for k in excited.tolist()]
        values = np.fft.irfft(spectrum, ticks)
        # Rounded, so that last bits which may depend on the CPU do not reach the trajectory.
        return np.asarray(self.peak * (values / abs(values).max()).round(8))

    def parts(self, rate_hz: float) -> Parts:
        table = self.one_period(rate_hz)
        for part, stimulus in self.on_actuator(Effect.TABLE, len(table)):
            yield part, stimulus._replace(table=table.tobytes())


AnyExcitation = Multisine | RandomSteps | Broadband
