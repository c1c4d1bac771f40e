"""The scenario file, described in docs/scenario.md."""

from itertools import pairwise
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from fcs.link.handshake import MAX_DELAY_TICKS, MAX_HOLD_S, MAX_TUNE_BYTES, DelayTicks, Frames, RateHz, encode
from fcs.realtime.scheduling import Realtime
from fcs.tables import Finite, Fraction, NonNegative, Positive, Timeout, TomlTable
from plant_server.scenario.requirements import Requirement
from plant_server.world.excitation import AnyExcitation
from plant_server.world.faults import AnyFault, check_state, tick_at, whole_ticks

MAX_ENTRIES = 2000
MAX_EXCITATIONS = 20
MAX_REQUIREMENTS = 200
MAX_DURATION_S = 1e6

Limit = Annotated[float, Meta(ge=0)]  # inf removes the limit
Amplitude = Annotated[float, Meta(ge=1e-9)]
FileName = Annotated[str, Meta(pattern=r"^[^\x00]+\Z")]


class Start(TomlTable, frozen=True):
    velocity_ft_s: Positive = 7820.0
    altitude_ft: Finite = 85000.0
    offset: dict[str, Finite] = field(default_factory=dict)  # offsets from the trim, by state name

    def __post_init__(self) -> None:
        for name in self.offset:
            check_state("offset", name)


class Command(TomlTable, frozen=True):
    """New speed and altitude targets. A target that is left out stays as it was."""

    at_s: NonNegative = 0.0
    velocity_ft_s: Positive | None = None
    altitude_ft: Finite | None = None


class Retune(TomlTable, frozen=True):
    """A change of the law's settings, which the plant passes on unread."""

    settings: Annotated[dict[str, Any], Meta(min_length=1)]
    at_s: NonNegative = 0.0

    def __post_init__(self) -> None:
        try:
            size = len(encode(self.settings))
        except OverflowError:
            raise ValueError("settings: an integer is too large") from None
        if size > MAX_TUNE_BYTES:
            raise ValueError(f"settings: they take {size:,} bytes, and the limit is {MAX_TUNE_BYTES:,}")


class Reference(TomlTable, frozen=True):
    frequency_rad_s: Annotated[float, Meta(gt=0, le=100)] = 0.03
    damping: Annotated[float, Meta(gt=0, le=10)] = 0.95


class LinkSettings(TomlTable, frozen=True):
    endpoint: FileName | None = None
    keys: FileName | None = None
    frames: Frames = "zeromq"
    hold_s: Annotated[float, Meta(gt=0, le=MAX_HOLD_S)] = 0.1
    on_silence: Literal["freeze", "continue"] = "freeze"
    connect_timeout_s: Timeout = 60.0
    reconnect_timeout_s: Timeout = 10.0
    answer_timeout_s: Timeout = 2.0


class OscillationLimits(TomlTable, frozen=True):
    """The largest steady oscillation that passes, for each signal. inf turns the signal's check off."""

    elevator_deg: Amplitude = 0.1
    phi: Amplitude = 0.005
    velocity_error_ft_s: Amplitude = 0.1
    altitude_error_ft: Amplitude = 0.5


class Limits(TomlTable, frozen=True):
    velocity_peak_ft_s: Limit = 5.0
    altitude_peak_ft: Limit = 10.0
    miss_and_slip_fraction: Limit = 0.01
    freezes: Annotated[int, Meta(ge=0)] = 0
    rejected_commands: Annotated[int, Meta(ge=0)] = 0
    oscillation: OscillationLimits | bool = OscillationLimits()


class RecordSettings(TomlTable, frozen=True):
    every: Annotated[int, Meta(ge=1, le=10**12)] = 1


class TelemetrySettings(TomlTable, frozen=True):
    endpoint: FileName | None = None
    rate_hz: Positive = 100.0


class Dispersion(TomlTable, frozen=True):
    coefficients: Annotated[float, Meta(ge=0, lt=1)] = 0.2
    inertia: Annotated[float, Meta(ge=0, lt=1)] = 0.2
    fuel: Annotated[tuple[Fraction, ...], Meta(min_length=1)] = (0.0, 0.3, 0.5, 0.7, 1.0)
    mode_frequencies: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    actuator_bandwidths: Annotated[float, Meta(ge=0, lt=1)] = 0.0
    delay_ticks: Annotated[int, Meta(ge=0, lt=MAX_DELAY_TICKS)] = 0
    noise: Fraction = 0.0
    fault_start_s: Annotated[float, Meta(ge=0, le=MAX_DURATION_S)] = 0.0


class Scenario(TomlTable, frozen=True):
    version: Literal[1] = 1
    vehicle: FileName | None = None
    fuel: Fraction = 0.5
    rate_hz: RateHz = 1000.0
    duration_s: Annotated[float, Meta(gt=0, le=MAX_DURATION_S)] = 300.0
    # The duration that the commands were written for, if this flight is shorter.
    full_duration_s: Positive | None = None
    delay_ticks: DelayTicks = 1
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0
    start: Start = Start()
    commands: Annotated[tuple[Command, ...], Meta(max_length=MAX_ENTRIES)] = (Command(0.0, 8820.0, 86000.0),)
    reference: Reference = Reference()
    controller: dict[str, Any] = field(default_factory=dict)  # opaque to the plant
    retunes: Annotated[tuple[Retune, ...], Meta(max_length=MAX_ENTRIES)] = ()
    faults: Annotated[tuple[AnyFault, ...], Meta(max_length=MAX_ENTRIES)] = ()
    excitation: Annotated[tuple[AnyExcitation, ...], Meta(max_length=MAX_EXCITATIONS)] = ()
    requirements: Annotated[tuple[Requirement, ...], Meta(max_length=MAX_REQUIREMENTS)] = ()
    limits: Limits = Limits()
    link: LinkSettings = LinkSettings()
    realtime: Realtime = Realtime()
    record: RecordSettings = RecordSettings()
    telemetry: TelemetrySettings = TelemetrySettings()
    dispersion: Dispersion = Dispersion()

    def __post_init__(self) -> None:
        if not self.ticks:
            raise ValueError(f"duration_s: {self.duration_s:g} s is less than a tick at {self.rate_hz:g} Hz")
        for key in ("commands", "retunes"):
            for index, (earlier, later) in enumerate(pairwise(getattr(self, key)), 1):
                if later.at_s < earlier.at_s:
                    raise ValueError(
                        f"{key}[{index}].at_s: {later.at_s:g} s is before the {key[:-1]} above it"
                    )
        titles = [requirement.title for requirement in self.requirements]
        for index, title in enumerate(titles):
            if title in titles[:index]:
                raise ValueError(f"requirements[{index}].name: {title!r} is taken; give each its own name")

    @property
    def commands_cut_off(self) -> list[Command]:
        return [command for command in self.commands if tick_at(command.at_s, self.rate_hz) >= self.ticks]

    @property
    def retune_schedule(self) -> list[tuple[int, dict[str, Any]]]:
        """The tick and the settings of each retune."""
        return [(tick_at(retune.at_s, self.rate_hz), retune.settings) for retune in self.retunes]

    @property
    def ticks(self) -> int:
        return round(self.duration_s * self.rate_hz)

    @property
    def hold_ticks(self) -> int:
        return whole_ticks(self.link.hold_s, self.rate_hz)
