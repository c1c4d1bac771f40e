"""The numbers of one flight that the paper's claims are judged by."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fcs.signals import ESTIMATES, OUTPUTS, REFERENCES, STATES, WEIGHTS
from hil.reports.sketch import Values
from hil.results.run import Run

INITIAL_ERRORS = dict(zip(OUTPUTS, (10.0, 30.0), strict=True))
CLOSE = 0.05  # an error has converged once it is this share of its scale
OPENING_S, STEADY_S = 5.0, 50.0
# Longer than a zero crossing, and short enough that an open-loop divergence does not undo a settling.
DWELL_S = 0.25


@dataclass(frozen=True)
class Identified:
    final_rms: float  # over the 11 states, in the paper's units
    worst_state: str
    worst_share: float  # its final error, as a share of its initial error or else of its range
    settled_s: float | None  # when the errors of speed and altitude first stay close for DWELL_S
    steady_output_errors: list[float]  # peak, between the estimates and the references
    least_betas: list[float]  # the least magnitude of each; 0 if it changed sign


@dataclass(frozen=True)
class Measures:
    """The measures of one flight. Each pair is (speed, altitude) or (phi, elevator in radians)."""

    flown_s: float
    finished: bool  # it flew the whole duration
    passed: bool
    reasons: list[str]
    peak_errors: list[float]
    steady_errors: list[float]  # mean absolute error
    steady_motion: float  # the largest share of its whole range that a state still covers
    opening_inputs: list[float]  # peak distance from trim
    identified: Identified | None


def final_rms(run: Run) -> float:
    last = run.rows[-1]
    errors = [last[state] - last[estimate] for state, estimate in zip(STATES, ESTIMATES, strict=True)]
    return float(np.hypot.reduce(errors) / np.sqrt(len(errors)))


def flown_s(run: Run) -> float:
    return float(run.record.figures.ticks / run.record.summary.rate_hz)


def settled_s(close: NDArray[np.bool_], rate_hz: float) -> float | None:
    """Return the time at which `close` first stays true for DWELL_S, or None."""
    far = np.concatenate([[-1], np.flatnonzero(~close), [len(close)]])
    starts = far[:-1][np.diff(far) - 1 >= DWELL_S * rate_hz] + 1
    return float(starts[0] / rate_hz) if len(starts) else None


def measure(run: Run, duration_s: float) -> Measures:
    time_s, states, actuators = run["time_s"], run.states, run.actuators
    steady, opening = time_s >= flown_s(run) - STEADY_S, time_s < OPENING_S
    errors = abs(run.matrix(OUTPUTS) - run.matrix(REFERENCES))
    ranges = np.maximum(np.ptp(states, axis=0), 1e-12)
    return Measures(
        flown_s=flown_s(run),
        finished=flown_s(run) >= duration_s,
        passed=run.passed,
        reasons=run.record.summary.reasons,
        peak_errors=errors.max(0).tolist(),
        steady_errors=errors[steady].mean(0).tolist(),
        steady_motion=float((np.ptp(states[steady], axis=0) / ranges).max()),
        opening_inputs=abs(actuators[opening] - actuators[0]).max(0).tolist(),
        identified=None if np.isnan(run[ESTIMATES[0]][0]) else _identified(run, ranges, steady),
    )


def _identified(run: Run, ranges: Values, steady: NDArray[np.bool_]) -> Identified:
    scales = [INITIAL_ERRORS.get(name, size) for name, size in zip(STATES, ranges, strict=True)]
    shares = abs(run.states - run.estimates) / scales
    outputs = [STATES.index(name) for name in OUTPUTS]
    betas = run.matrix(WEIGHTS)
    return Identified(
        final_rms=final_rms(run),
        worst_state=STATES[shares[-1].argmax()],
        worst_share=float(shares[-1].max()),
        settled_s=settled_s(shares[:, outputs].max(1) < CLOSE, run.record.summary.rate_hz),
        steady_output_errors=abs(run.estimates[:, outputs] - run.matrix(REFERENCES))[steady].max(0).tolist(),
        least_betas=np.maximum((betas * np.sign(betas[0])).min(0), 0).tolist(),
    )
