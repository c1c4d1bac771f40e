"""The `[[requirements]]` of a scenario, described in docs/verdict.md."""

from typing import Annotated, Literal

from msgspec import Meta

from fcs.signals import SIGNALS, is_law_signal, lookup
from fcs.tables import Finite, NonNegative, suggestion
from plant_server.world.faults import Timed


class Requirement(Timed, frozen=True, kw_only=True):
    name: Annotated[str, Meta(pattern=r"^[^\x00-\x1f\x7f-\x9f]+\Z", max_length=120)] | None = None
    signal: str
    min: Finite | None = None
    max: Finite | None = None
    rms_max: NonNegative | None = None
    settle_s: NonNegative | None = None  # the time allowed to enter the band from min to max and stay there

    def __post_init__(self) -> None:
        if self.signal not in SIGNALS and not is_law_signal(self.signal):
            raise ValueError(f"signal: there is no {self.signal!r}{suggestion(self.signal, SIGNALS)}")
        banded = self.min is not None or self.max is not None
        if self.rms_max is not None and (banded or self.settle_s is not None):
            raise ValueError("rms_max: it takes no min, max or settle_s; write those as another requirement")
        if self.rms_max is None and not banded:
            raise ValueError("it sets no limit; give min, max or rms_max")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"min: {self.min:g} is above max, {self.max:g}")

    @property
    def measure(self) -> Literal["value", "rms", "settling"]:
        return "rms" if self.rms_max is not None else "value" if self.settle_s is None else "settling"

    @property
    def title(self) -> str:
        return self.name or (self.signal if self.measure == "value" else f"{self.signal} {self.measure}")

    @property
    def unit(self) -> str:
        """The unit of the worst value and of the margin."""
        return "s" if self.measure == "settling" else lookup(self.signal).unit

    def limit_text(self) -> str:
        unit = f" {lookup(self.signal).unit}".rstrip()
        if self.rms_max is not None:
            return f"RMS at most {self.rms_max:.10g}{unit}"
        if self.min is None or self.max is None:
            band = f"at most {self.max:.10g}" if self.min is None else f"at least {self.min:.10g}"
        else:
            band = f"{self.min:.10g} to {self.max:.10g}"
        return band + unit + ("" if self.settle_s is None else f" within {self.settle_s:.10g} s")
