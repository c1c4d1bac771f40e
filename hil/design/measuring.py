"""Measures any law's loop as a flight test does, by a multisine at each actuator. See docs/margins.md."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fcs.errors import InputError
from fcs.laws.built_in import dnn_kalman
from fcs.link.handshake import Mode
from fcs.signals import COMMANDS, INPUTS, SIGNALS, TRACKING_ERRORS
from fcs.tables import to_plain
from hil.design import margins
from hil.design.level import is_steady, level_flight
from hil.design.loop import Complex
from hil.design.margins import Disk, Margin, Margins
from hil.flying import modes
from hil.flying.laws import AnyLaw
from hil.flying.starters import Starter
from plant_server.record.events import Observer, Session
from plant_server.record.reading import Record
from plant_server.scenario import checks, usage
from plant_server.scenario.plan import make_plan
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.trim import Array
from plant_server.world.excitation import Broadband

PEAKS = {"phi": 0.02, "elevator": math.radians(0.3)}
PERIODS = 3  # for each actuator; the first is discarded while the transient dies away
PERIOD_S, HIGH_HZ = 40.0, 250.0
# Above SURE_HZ, the measured band ends where the loop's error first exceeds WORST_ERROR.
SURE_HZ, WORST_ERROR = 25.0, 0.01
SHORTEST_PERIOD_S = 20  # the harmonics of a shorter one are too far apart to trace a bending mode
FINER = 8  # points between two harmonics
LEAST_COHERENCE = 0.99  # corresponds to an error of 10% in the response
# The coherence is checked only for gain margins in this range. A wider margin rests on a signal too small to
# judge, and does not matter.
JUDGED_GAINS = (0.1, 10)
# A tracking error diverges if it drifts by LEAST_DRIFT (ft or ft/s) in a period, and that drift grows by the
# share LEAST_GROWTH in each third of a period.
LEAST_DRIFT, LEAST_GROWTH = 1e-8, 1e-3
LEARNS = (
    "the loop is too nonlinear to measure: this law learns from the test signal; save its weights with "
    "hil weights, then give --set controller.learning=false --amplitude 0.001"
)
UNUSED = dict.fromkeys(
    (
        "duration_s",
        "commands",
        "reference",
        "excitation",
        "requirements",
        "limits",
        "record",
        "seed",
        "retunes",
        "start.offset",
    ),
    "the margins are measured in a flight of their own",
)


class Response(NamedTuple):
    """The frequency response of the loop broken at one actuator, with the other's loop closed."""

    frequency_rad_s: Array
    loop: Complex
    coherence: Array


@dataclass(frozen=True, eq=False)
class Measurement:
    """Measured margins; see docs/api.md. If `reasons` is empty, each dict has an entry for both inputs."""

    law: str
    reasons: list[str]
    notes: list[str]
    margins: dict[str, Margins] = field(default_factory=dict)
    disks: dict[str, Disk] = field(default_factory=dict)
    responses: dict[str, Response] = field(default_factory=dict, repr=False)

    @property
    def measured(self) -> bool:
        return not self.reasons

    def document(self) -> dict[str, Any]:
        """Return the margins ready for JSON. A margin with no limit becomes null."""

        def plain(margin: Any) -> dict[str, float | None]:
            return {key: value if math.isfinite(value) else None for key, value in margin._asdict().items()}

        by_input = {
            name: {kind: plain(one) for kind, one in (found._asdict() | {"disk": self.disks[name]}).items()}
            for name, found in self.margins.items()
        }
        return dict.fromkeys(INPUTS) | by_input | ({"reasons": self.reasons} if self.reasons else {})


class Test(NamedTuple):
    """How the loop is to be excited."""

    amplitude: float = 1.0  # a factor on PEAKS
    period_s: float = PERIOD_S

    def signals(self, scenario: Scenario) -> tuple[Broadband, Broadband]:
        if not (0 < self.amplitude <= 100 and SHORTEST_PERIOD_S <= self.period_s <= 1000):
            raise InputError("expected an amplitude above 0 and up to 100, and a period of 20 to 1,000 s")
        period_s = round(self.period_s * scenario.rate_hz) / scenario.rate_hz
        shared = {"period_s": period_s, "high_hz": min(HIGH_HZ, scenario.rate_hz / 4)}
        each_s = PERIODS * period_s
        return (
            Broadband("phi", self.amplitude * PEAKS["phi"], **shared, duration_s=each_s),
            Broadband("elevator", self.amplitude * PEAKS["elevator"], **shared, start_s=each_s),
        )


def measure(
    file: Path | None,
    overrides: Mapping[str, Any],
    law: AnyLaw | None,
    mode: Mode,
    starter: Starter,
    test: Test,
    observer: Observer,
) -> Measurement:
    setup = modes.prepare_flight(file, overrides, law, mode, starter)
    plan, asked = setup.plan, setup.plan.scenario
    usage.refuse(overrides, UNUSED, asked)
    left_out = {
        f"faults[{i}]": to_plain(one)["kind"] for i, one in enumerate(asked.faults) if not is_steady(one)
    }
    if left_out and any(key.startswith("faults") for key in usage.keys(overrides)):
        key, kind = next(iter(left_out.items()))
        raise InputError(f"{key}: it would be ignored, because this {kind} is not a steady part of the loop")
    signals = test.signals(asked)
    scenario = level_flight(asked, 2 * signals[1].start_s, tuple(filter(is_steady, asked.faults)), signals)
    checks.check(scenario, plan.vehicle, plan.source)
    level = replace(make_plan(scenario, plan.vehicle, plan.source, plan.trim), law_signals=plan.law_signals)
    record, interrupted = modes.fly(
        setup._replace(plan=level), mode, None, observer, keep=False, starter=starter
    )
    if interrupted:
        raise KeyboardInterrupt
    kinds = ", ".join(dict.fromkeys(left_out.values()))
    notes = [f"faults left out, since they are not a steady part of the loop: {kinds}"] if left_out else []
    notes += ["left out: the retunes, so these are the margins of the first settings"] * bool(asked.retunes)
    return _analyse(record, signals, notes)


def _analyse(record: Record, signals: tuple[Broadband, Broadband], notes: list[str]) -> Measurement:
    summary, law = record.figures, str(record.figures.law)
    if any(_learns(event) for event in record.events if isinstance(event, Session)):
        return Measurement(law, [LEARNS], notes)
    if not summary.passed or not summary.complete:
        lost = any(
            reason.startswith(("left the envelope", "a growing", "a limit cycle"))
            for reason in summary.reasons
        )
        what = "the loop is unstable" if lost else "the test flight failed"
        return Measurement(law, [f"{what}: {(summary.reasons or ['its record is incomplete'])[0]}"], notes)
    result, rate_hz = Measurement(law, [], notes), summary.rate_hz
    if drifting := [name for name in TRACKING_ERRORS if _diverges(record, name, signals)]:
        return Measurement(
            law, [f"the loop is unstable: the {SIGNALS[drifting[0]].label} drifts ever faster"], notes
        )
    for name, column, signal in zip(INPUTS, COMMANDS, signals, strict=True):
        periods = _periods(record, column, signal)
        if _grows(periods):
            result.reasons.append(
                f"the loop is unstable: the response to {name} grows from one period to the next"
            )
            continue
        result.responses[name] = response = _response(periods[1:], signal, rate_hz)
        w, loop = refined(response)
        result.margins[name], result.disks[name] = margins.of_loop(w, loop), margins.disk(w, loop)
        # The gain is assumed to keep falling beyond the band, so any gain margin there is at least the
        # inverse of the last gain measured.
        least = 1 / float(np.abs(loop[-len(loop) // 20 :]).max())
        if least <= 1:
            result.reasons.append(
                f"the {name} loop is too nonlinear or fast to measure: its gain does not fall off"
            )
        elif least < min(result.margins[name].gain_up.value, margins.WIDEST_GAIN):
            result.margins[name] = result.margins[name]._replace(gain_up=Margin(least, float(w[-1])))
            notes.append(f"{name}: the highest gain is at least {least:.3g}; its limit lies beyond the band")
        result.reasons.extend(_doubts(name, response, result.margins[name], result.disks[name]))
    if result.reasons:
        result.margins.clear()
        result.disks.clear()
    return result


def _learns(session: Session) -> bool:
    return session.law == dnn_kalman.SPEC.name and bool((session.settings or {}).get("learning", True))


def _grows(periods: Array) -> bool:
    """Whether the difference between the last two periods grows. In a stable loop it dies away."""
    sizes = np.array([part.std() for part in np.array_split(periods[-1] - periods[-2], 4)])
    return bool((sizes[1:] > 1.14 * sizes[:-1]).all() and sizes[-1] > 1e-3 * periods[-1].std())


def _diverges(record: Record, error: str, signals: tuple[Broadband, Broadband]) -> bool:
    """Whether a tracking error drifts ever faster between periods, as it does with a slow unstable pole."""
    repeats = (_periods(record, error, signal) for signal in signals)
    gains = np.array([[part.mean() for part in np.array_split(one[-1] - one[-2], 3)] for one in repeats])
    if abs(gains).min() < LEAST_DRIFT:
        return False
    growth = gains[:, 1:] / gains[:, :-1] - 1  # steady for an unstable pole, but not for noise
    return bool(growth.min() > max(LEAST_GROWTH, growth.max() / 2))


def _periods(record: Record, column: str, signal: Broadband) -> Array:
    rate_hz = record.summary.rate_hz
    ticks, first = signal.period_ticks(rate_hz), signal.window(rate_hz).start
    return record.columns[column][first : first + PERIODS * ticks].reshape(PERIODS, ticks)


def _response(periods: Array, signal: Broadband, rate_hz: float) -> Response:
    """Estimate the loop's response L from the recorded command.

    The command is the law's output plus the injected signal, so its ratio to the injected signal is the
    sensitivity S = 1 / (1 + L).
    """
    excited = signal.excited()
    spectra = np.fft.rfft(periods)[:, : excited[-1] + 1]
    injected = np.fft.rfft(signal.one_period(rate_hz))[excited]
    sensitivity = spectra.mean(0)[excited] / injected
    # Noise differs between the periods. Distortion repeats, but shows at the harmonics that were not excited.
    gaps = np.setdiff1d(np.arange(1, excited[-1]), excited)
    distortion = np.interp(excited, gaps, abs(spectra.mean(0)[gaps]) ** 2) if len(gaps) else 0
    stray = spectra.var(0, ddof=1)[excited] / len(periods) + distortion
    loop = 1 / sensitivity - 1
    explained = abs(injected * sensitivity * (1 - sensitivity)) ** 2
    w = math.tau * excited / signal.period_s
    # A law that runs slower than the ticks leaves images of its commands around its own rate.
    spoilt = (w > math.tau * SURE_HZ) & (stray > (WORST_ERROR * abs(injected)) ** 2)
    kept = slice(spoilt.argmax() if spoilt.any() else None)
    return Response(w[kept], loop[kept], (explained / (explained + stray + 1e-300))[kept])


def refined(response: Response) -> tuple[Array, Complex]:
    """Interpolate the loop's response between the harmonics.

    The sensitivity is what is interpolated, because it is smooth where the open loop has peaks.
    """
    from scipy.interpolate import CubicSpline

    w = response.frequency_rad_s
    finer = np.linspace(w[0], w[-1], FINER * len(w))
    return finer, 1 / CubicSpline(w, 1 / (1 + response.loop))(finer) - 1


def _doubts(name: str, response: Response, found: Margins, disk: Disk) -> list[str]:
    gains = [one for one in (found.gain_down, found.gain_up) if JUDGED_GAINS[0] < one.value < JUDGED_GAINS[1]]
    at = [one.frequency_rad_s for one in (*gains, found.phase_deg, found.delay_s) if math.isfinite(one.value)]
    w = response.frequency_rad_s
    if not math.isfinite(found.phase_deg.value):
        return [f"the gain of the {name} loop does not cross 1 between {w[0]:.2g} and {w[-1]:.3g} rad/s"]
    at += [disk.frequency_rad_s] if disk.value < 1.5 else []
    coherence = np.interp(at, w, response.coherence)
    if coherence.min() >= LEAST_COHERENCE:
        return []
    return [
        f"the {name} loop is too nonlinear or noisy to measure: the coherence is {coherence.min():.2f} at "
        f"{at[coherence.argmin()]:.3g} rad/s; try another amplitude"
    ]
