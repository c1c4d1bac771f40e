"""The `[[faults]]` of a scenario, listed in docs/faults.md, and the stimuli that each becomes."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal

from msgspec import Meta

from fcs.signals import INPUTS, STATES
from fcs.tables import Finite, Fraction, NonNegative, Positive, TomlTable, snake_case, suggestion
from plant_server.vehicle.spec import COEFFICIENTS, TERMS
from plant_server.world.schedule import Effect
from plant_server.world.stimuli import FOREVER, Stimuli, Stimulus

STANDARD_NOISE = (0.5, 1e-4, 1.0, 3e-4, 5e-4)  # sigma of the five rigid states
HEAD, UP = 0, 1

Direction = Literal["both", "sensors", "commands"]
Delay = Annotated[float, Meta(ge=0, le=10)]
Parts = Iterator[tuple[str, Stimulus]]


class Timed(TomlTable, frozen=True, kw_only=True):
    start_s: NonNegative = 0.0
    duration_s: Positive | None = None  # None means until the end of the flight

    def window(self, rate_hz: float) -> range:
        """Return its ticks, at least one. Each end is rounded separately, so adjacent windows meet."""
        start = tick_at(self.start_s, rate_hz)
        if self.duration_s is None:
            return range(start, FOREVER)
        return range(start, max(start + 1, tick_at(self.start_s + self.duration_s, rate_hz)))


class Fault(Timed, frozen=True, kw_only=True, tag_field="kind", tag=snake_case):
    def parts(self, rate_hz: float) -> Parts:
        """Each stimulus, with the field of `Stimuli` that it belongs in."""
        raise NotImplementedError


class LinkFault(Fault, frozen=True, kw_only=True):
    direction: Direction = "both"

    def on_link(self, effect: Effect, a: float) -> Parts:
        for part, direction in (("downlink", "sensors"), ("uplink", "commands")):
            if self.direction in ("both", direction):
                yield part, Stimulus(effect, 0, a)


class LinkDrop(LinkFault, frozen=True):
    def parts(self, rate_hz: float) -> Parts:
        return self.on_link(Effect.LOSE, 1.0)


class LinkLoss(LinkFault, frozen=True):
    probability: Fraction

    def parts(self, rate_hz: float) -> Parts:
        return self.on_link(Effect.LOSE, self.probability)


class LinkDelay(LinkFault, frozen=True, kw_only=True):
    direction: Direction  # required: "both" doubles the delay around the loop
    delay_s: Delay

    def parts(self, rate_hz: float) -> Parts:
        return self.on_link(Effect.DELAY, whole_ticks(self.delay_s, rate_hz))


class LinkJitter(LinkDelay, frozen=True):
    def parts(self, rate_hz: float) -> Parts:
        return self.on_link(Effect.JITTER, whole_ticks(self.delay_s, rate_hz))


class LinkDuplicate(LinkLoss, frozen=True):
    def parts(self, rate_hz: float) -> Parts:
        return self.on_link(Effect.DUPLICATE, self.probability)


class LinkReorder(LinkLoss, frozen=True):
    def parts(self, rate_hz: float) -> Parts:
        return self.on_link(Effect.REORDER, self.probability)


class StandardNoise(Fault, frozen=True):
    scale: NonNegative = 1.0

    def parts(self, rate_hz: float) -> Parts:
        for channel, sigma in enumerate(STANDARD_NOISE):
            yield "sensors", Stimulus(Effect.NOISE, channel, self.scale * sigma)


def check_state(key: str, name: str) -> None:
    if name not in STATES:
        raise ValueError(f"{key}: {name!r} is not a state{suggestion(name, STATES)}")


class SensorFault(Fault, frozen=True):
    signal: str

    def __post_init__(self) -> None:
        check_state("signal", self.signal)

    def on_sensor(self, effect: Effect, a: float, b: float = 0.0) -> Parts:
        yield "sensors", Stimulus(effect, STATES.index(self.signal), a, b)


class SensorNoise(SensorFault, frozen=True):
    sigma: NonNegative

    def parts(self, rate_hz: float) -> Parts:
        return self.on_sensor(Effect.NOISE, self.sigma)


class SensorBias(SensorFault, frozen=True):
    bias: Finite

    def parts(self, rate_hz: float) -> Parts:
        return self.on_sensor(Effect.BIAS, self.bias)


class SensorDrift(SensorFault, frozen=True):
    per_s: Finite

    def parts(self, rate_hz: float) -> Parts:
        return self.on_sensor(Effect.DRIFT, self.per_s / rate_hz)


class SensorCoupling(SensorFault, frozen=True):
    source: str
    gain: Finite

    def __post_init__(self) -> None:
        super().__post_init__()
        check_state("source", self.source)

    def parts(self, rate_hz: float) -> Parts:
        return self.on_sensor(Effect.COUPLE, self.gain, STATES.index(self.source))


class SensorLag(SensorFault, frozen=True):
    time_constant_s: Annotated[float, Meta(ge=1e-6, le=1000)]

    def parts(self, rate_hz: float) -> Parts:
        return self.on_sensor(Effect.LAG, self.time_constant_s * rate_hz)


class SensorQuantise(SensorFault, frozen=True):
    step: Positive

    def parts(self, rate_hz: float) -> Parts:
        return self.on_sensor(Effect.QUANTISE, self.step)


class SensorRate(SensorFault, frozen=True):
    rate_hz: Positive

    def parts(self, rate_hz: float) -> Parts:
        return self.on_sensor(Effect.SAMPLE, rate_hz / self.rate_hz)


class SensorStuck(SensorFault, frozen=True):
    def parts(self, rate_hz: float) -> Parts:
        return self.on_sensor(Effect.SAMPLE, math.inf)


class SensorDropout(SensorFault, frozen=True):
    probability: Fraction = 1.0

    def parts(self, rate_hz: float) -> Parts:
        return self.on_sensor(Effect.DROPOUT, self.probability)


class SensorNonfinite(SensorFault, frozen=True):
    value: Literal["nan", "inf", "-inf"] = "nan"

    def parts(self, rate_hz: float) -> Parts:
        return self.on_sensor(Effect.REPLACE, float(self.value))


class ActuatorFault(Fault, frozen=True):
    actuator: Literal["phi", "elevator"]

    def on_actuator(self, effect: Effect, a: float) -> Parts:
        yield (
            "vehicle",
            Stimulus(effect, INPUTS.index("phi" if self.actuator == "phi" else "elevator_rad"), a),
        )


class ActuatorStuck(ActuatorFault, frozen=True):
    def parts(self, rate_hz: float) -> Parts:
        return self.on_actuator(Effect.SLOW, 0.0)


class ActuatorHardover(ActuatorFault, frozen=True):
    to: Literal["min", "max"]

    def parts(self, rate_hz: float) -> Parts:
        return self.on_actuator(Effect.HARDOVER, self.to == "max")


class ActuatorEffectiveness(ActuatorFault, frozen=True):
    loss: Fraction

    def parts(self, rate_hz: float) -> Parts:
        return self.on_actuator(Effect.WEAKEN, 1 - self.loss)


class ActuatorRateLimit(ActuatorFault, frozen=True):
    rate_per_s: Positive | None = None
    rate_deg_s: Positive | None = None

    def __post_init__(self) -> None:
        key, other = ("rate_per_s", "rate_deg_s")[:: 1 if self.actuator == "phi" else -1]
        if getattr(self, key) is None or getattr(self, other) is not None:
            raise ValueError(f"the rate limit of {self.actuator} takes {key}, and not {other}")

    def parts(self, rate_hz: float) -> Parts:
        return self.on_actuator(Effect.SLOW, self.rate_per_s or math.radians(self.rate_deg_s or 0))


class Gust(Fault, frozen=True, kw_only=True):
    duration_s: Positive
    headwind_ft_s: Finite | None = None
    updraught_ft_s: Finite | None = None

    def __post_init__(self) -> None:
        if self.headwind_ft_s is None and self.updraught_ft_s is None:
            raise ValueError("a gust needs headwind_ft_s or updraught_ft_s")

    def parts(self, rate_hz: float) -> Parts:
        yield "vehicle", Stimulus(Effect.GUST, HEAD, self.headwind_ft_s or 0.0)
        yield "vehicle", Stimulus(Effect.GUST, UP, self.updraught_ft_s or 0.0)


class Turbulence(Fault, frozen=True):
    sigma_ft_s: NonNegative
    length_ft: Positive = 1750.0

    def parts(self, rate_hz: float) -> Parts:
        for axis in (HEAD, UP):
            yield "vehicle", Stimulus(Effect.TURBULENCE, axis, self.sigma_ft_s, self.length_ft)


# "lift.alpha[1]" and so on, in the order of the compiled table.
TERM_NAMES = [f"{name}.{term}[{i}]" for name in COEFFICIENTS for term, n in TERMS.items() for i in range(n)]


class CoefficientStep(Fault, frozen=True):
    coefficient: str  # "lift", "lift.alpha" or "lift.alpha[1]"
    scale: Finite | None = None
    add: Finite | None = None

    def __post_init__(self) -> None:
        if not self.terms():
            known = {*COEFFICIENTS, *TERM_NAMES}
            raise ValueError(
                f"coefficient: there is no {self.coefficient!r}{suggestion(self.coefficient, known)}"
            )
        if self.scale is None and self.add is None:
            raise ValueError("a coefficient_step needs scale or add")

    @property
    def factor(self) -> float:
        return 1.0 if self.scale is None else self.scale

    def terms(self) -> list[int]:
        prefixes = tuple(self.coefficient + separator for separator in ".[ ")
        return [index for index, name in enumerate(TERM_NAMES) if f"{name} ".startswith(prefixes)]

    def parts(self, rate_hz: float) -> Parts:
        for position, term in enumerate(self.terms()):
            yield (
                "vehicle",
                Stimulus(Effect.COEFFICIENT, term, self.factor, 0.0 if position else self.add or 0.0),
            )
        if self.coefficient in COEFFICIENTS:
            yield "vehicle", Stimulus(Effect.GAIN, COEFFICIENTS.index(self.coefficient), self.factor)


class FuelBurn(Fault, frozen=True):
    per_s: Positive  # as a fraction of a full tank

    def parts(self, rate_hz: float) -> Parts:
        yield "vehicle", Stimulus(Effect.BURN, 0, self.per_s / rate_hz)


AnyFault = (
    LinkDrop | LinkLoss | LinkDelay | LinkJitter | LinkDuplicate | LinkReorder
    | StandardNoise | SensorNoise | SensorBias | SensorDrift | SensorQuantise | SensorRate
    | SensorCoupling | SensorLag | SensorStuck | SensorDropout | SensorNonfinite
    | ActuatorStuck | ActuatorHardover | ActuatorEffectiveness | ActuatorRateLimit
    | Gust | Turbulence | CoefficientStep | FuelBurn
)  # fmt: skip
SLOW_STARTERS = (Gust, SensorDrift, SensorLag, SensorRate, SensorStuck)  # they do nothing on their first tick


def whole_ticks(seconds: float, rate_hz: float) -> int:
    """Round to whole ticks. A positive time gives at least one, so a requested fault always happens."""
    return max(round(seconds * rate_hz), int(seconds > 0))


def tick_at(time_s: float, rate_hz: float) -> int:
    """Return the nearest tick. Times are first rounded to 1 ns, so that 0.1 + 0.2 and 0.3 agree."""
    return round(round(time_s, 9) * rate_hz)


def schedule(faults: Iterable[Fault], rate_hz: float, seed: int) -> Stimuli:
    placed = []
    for fault in faults:
        window = fault.window(rate_hz)
        for part, stimulus in fault.parts(rate_hz):
            placed.append((fault, part, stimulus._replace(start=window.start, end=window.stop)))
    streams: dict[int, int] = {}
    turns: Counter[str] = Counter()
    # The standard noise gets its streams first, so that adding noise to one sensor does not change them.
    for index in sorted(
        range(len(placed)), key=lambda index: not isinstance(placed[index][0], StandardNoise)
    ):
        _, part, stimulus = placed[index]
        if _draws(stimulus):
            streams[index] = random_stream(seed, part, stimulus, turns)
    stimuli = Stimuli()
    for index, (_, part, stimulus) in enumerate(placed):
        getattr(stimuli, part).append(stimulus._replace(stream=streams.get(index, 0)))
    return stimuli


def random_stream(seed: int, part: str, stimulus: Stimulus, turns: Counter[str]) -> int:
    """Derive a stream's seed from what the stimulus acts on, so that adding other faults does not change it.

    `turns` counts identical stimuli, so that each gets a different stream.
    """
    name = f"{seed} {part} {stimulus.effect.name} {stimulus.channel} {stimulus.start}"
    turns[name] += 1
    return int.from_bytes(hashlib.sha256(f"{name} {turns[name]}".encode()).digest()[:8])


def _draws(stimulus: Stimulus) -> bool:
    """Return whether the stimulus uses random numbers."""
    if stimulus.effect in (Effect.LOSE, Effect.DUPLICATE, Effect.REORDER, Effect.DROPOUT):
        return 0 < stimulus.a < 1
    return (
        stimulus.effect in (Effect.NOISE, Effect.JITTER, Effect.TURBULENCE, Effect.STEPS) and stimulus.a > 0
    )
