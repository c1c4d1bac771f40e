"""The claims of the paper's section 5, each with the test that judges it from one law's flights."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hil.paper.measures import CLOSE, DWELL_S, OPENING_S, STEADY_S, Identified, Measures
from plant_server.scenario.spec import Limits

LIMITS = (Limits().velocity_peak_ft_s, Limits().altitude_peak_ft)


class Evidence(NamedTuple):
    final_rms: list[float]
    example: Measures  # under the paper's constant input
    tracking: Measures
    baseline: Measures


class Finding(NamedTuple):
    holds: bool | None  # None if the flights cannot tell
    measured: str

    @property
    def word(self) -> str:
        return {True: "Holds", False: "DOES NOT HOLD", None: "Cannot be judged"}[self.holds]


class Claim(NamedTuple):
    section: str
    text: str
    test: str
    judge: Callable[[Evidence], Finding]
    figures: tuple[str, ...]  # the names of charts that show it, best first; {law} stands for the law


def _network(flight: Measures) -> Identified:
    assert flight.identified
    return flight.identified


def _errors(pair: list[float]) -> str:
    return "{:.3g} ft/s, {:.3g} ft".format(*pair)


def _lost(flight: Measures, who: str = "the vehicle") -> str:
    return f"{who} was lost after {flight.flown_s:.3g} s"


def _in_flight(judge: Callable[[Evidence], Finding]) -> Callable[[Evidence], Finding]:
    """Wrap a judge so that the claim fails if the vehicle was lost before the end of the manoeuvre."""
    return lambda e: judge(e) if e.tracking.finished else Finding(False, _lost(e.tracking))


def _compared(judge: Callable[[Evidence], Finding]) -> Callable[[Evidence], Finding]:
    return _in_flight(
        lambda e: judge(e) if e.baseline.finished else Finding(None, _lost(e.baseline, "back-stepping"))
    )


def _precise(e: Evidence) -> Finding:
    under = sum(rms < 1 for rms in e.final_rms)
    spread = f"median {np.median(e.final_rms):.3g}, worst {np.max(e.final_rms):.3g}"
    return Finding(under == len(e.final_rms), f"{under} of {len(e.final_rms)} under 1; {spread}")


def _converges(flight: Measures) -> Finding:
    network = _network(flight)
    worst = f"{network.worst_state}, at {100 * network.worst_share:.3g}%"
    return Finding(network.worst_share < CLOSE, f"after {flight.flown_s:.3g} s the worst is {worst}")


def _tracks(e: Evidence) -> Finding:
    return Finding(e.tracking.passed, f"peak errors {_errors(e.tracking.peak_errors)}")


def _network_tracks(e: Evidence) -> Finding:
    errors = _network(e.tracking).steady_output_errors
    return Finding(bool(np.less(errors, LIMITS).all()), f"within {_errors(errors)}")


def _invertible(e: Evidence) -> Finding:
    least = _network(e.tracking).least_betas
    sizes = "their smallest magnitudes are {:.3g} and {:.3g}".format(*least)
    if not all(beta > 0 for beta in least):
        return Finding(False, sizes)
    return Finding(True, sizes) if e.tracking.finished else Finding(None, f"{sizes}, but {_lost(e.tracking)}")


def _faster(e: Evidence) -> Finding:
    controlled, held = (_network(flight).settled_s for flight in (e.tracking, e.example))
    times = [
        f"did not settle in {flight.flown_s:.3g} s" if settled_s is None else f"settled in {settled_s:.3g} s"
        for flight, settled_s in ((e.tracking, controlled), (e.example, held))
    ]
    measured = "under control it {}; under the constant input it {}".format(*times)
    # If a flight did not settle, its settling time is at least this.
    ours, theirs = (flight.flown_s - DWELL_S for flight in (e.tracking, e.example))
    if controlled is not None and controlled < (1 - CLOSE) * (theirs if held is None else held):
        return Finding(True, measured)
    if held is not None and (ours if controlled is None else controlled) >= (1 - CLOSE) * held:
        return Finding(False, measured)
    return Finding(None, measured)


def _both_track(e: Evidence) -> Finding:
    measured = f"peak errors {_errors(e.tracking.peak_errors)} against {_errors(e.baseline.peak_errors)}"
    return Finding(e.tracking.passed and e.baseline.passed, measured)


def _steadier(e: Evidence) -> Finding:
    ours, theirs = e.tracking.steady_errors, e.baseline.steady_errors
    return Finding(bool(np.less(ours, theirs).all()), f"{_errors(ours)} against {_errors(theirs)}")


def _both_settle(e: Evidence) -> Finding:
    ours, theirs = e.tracking.steady_motion, e.baseline.steady_motion
    return Finding(ours < CLOSE and theirs < CLOSE, f"at most {ours:.2%} against {theirs:.2%}")


def _gentler(e: Evidence) -> Finding:
    ours, theirs = e.tracking.opening_inputs, e.baseline.opening_inputs
    sizes = [f"phi {phi:.3g}, elevator {math.degrees(elevator):.3g} deg" for phi, elevator in (ours, theirs)]
    return Finding(bool(np.less(ours, theirs).all()), " against ".join(sizes))


CONVERGED = f"each final error is under {CLOSE:.0%} of its initial error, or else of its state's range"
WITHIN, STEADY = _errors(list(LIMITS)), f"the last {STEADY_S:g} s"
STATES, ERRORS = "figures-8-to-10-states-{law}", "figures-8-to-10-errors-{law}"
CLAIMS = (
    Claim(
        "5.1",
        "Identification under any constant input is precise",
        "every final RMS error is under 1",
        _precise,
        ("figure-2",),
    ),
    Claim(
        "5.1",
        "Under the example input all 11 errors vanish, though the vehicle diverges",
        CONVERGED,
        lambda e: _converges(e.example),
        ("figures-3-to-6-errors-{law}",),
    ),
    Claim(
        "5.2",
        "The vehicle follows both references",
        f"peak errors under {WITHIN}",
        _in_flight(_tracks),
        (STATES,),
    ),
    Claim(
        "5.2", "So does the network", f"within {WITHIN} over {STEADY}", _in_flight(_network_tracks), (STATES,)
    ),
    Claim(
        "5.2",
        "Under control the estimates reach the states",
        CONVERGED,
        _in_flight(lambda e: _converges(e.tracking)),
        (ERRORS,),
    ),
    Claim(
        "5.2",
        "The two inverted weights never reach zero",
        "neither changes sign",
        _invertible,
        ("figure-11-{law}",),
    ),
    Claim(
        "5.2",
        "Identification is faster under control than under a constant input",
        f"the speed and altitude errors stay under {CLOSE:.0%} of their initial ones for {DWELL_S:g} s, "
        f"at least {CLOSE:.0%} sooner",
        _faster,
        ("figures-8-to-10-opening-{law}", ERRORS),
    ),
    Claim(
        "5.3",
        "The law and back-stepping both track",
        f"peak errors under {WITHIN}",
        _in_flight(_both_track),
        ("figure-12",),
    ),
    Claim(
        "5.3",
        "The law has smaller steady-state errors than back-stepping",
        f"both mean errors over {STEADY} are smaller",
        _compared(_steadier),
        ("figure-12-steady",),
    ),
    Claim(
        "5.3",
        "The states settle under both",
        f"over {STEADY} each covers under {CLOSE:.0%} of its range",
        _compared(_both_settle),
        ("figure-13",),
    ),
    Claim(
        "5.3",
        "The law needs less control at first than back-stepping",
        f"both actuators stay nearer trim over the first {OPENING_S:g} s",
        _compared(_gentler),
        ("figure-14-opening",),
    ),
)
