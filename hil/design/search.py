"""Finds the settings of `dnn` for a set of linearised vehicles. docs/tuning.md gives the aims."""

import math
from collections.abc import Callable

import numpy as np
from msgspec.structs import astuple, replace

from fcs.errors import InputError
from fcs.laws.built_in.dnn import DnnSettings
from fcs.laws.built_in.network import rows
from hil.design import loop
from hil.design.cases import DesignPoint, route
from hil.flying.baselines import ALPHA, ELEVATOR, GAMMA, PHI, H, Q, V
from plant_server.scenario.plan import Plan
from plant_server.scenario.spec import Scenario
from plant_server.vehicle.trim import Array, Linear
from plant_server.world.faults import STANDARD_NOISE
from plant_server.world.schedule import Effect

ROUGH = ("thrust_gain", "pitch_gain", "lift_slope", "drag_slope", "lag_s")
BY_ROW = ("bandwidth_rad_s", "damping")
GAINS = ("k_velocity", "k_altitude", "k_gamma", "k_alpha", "k_pitch_rate")
REFINED = ("thrust_gain", "pitch_gain", "drag_slope")  # the last rounds of the search may scale these
# The search vector holds the logarithms of: GAINS; the bandwidths, then the dampings, of the V, gamma and Q
# rows; and the factors on REFINED.
LOWEST = np.log([0.2, 0.05, 0.05, 0.2, 1, 0.3, 0.5, 0.3, 0.4, 0.4, 0.4, 1 / 2, 1 / 3, 1 / 2])
TYPICAL = np.log([2.5, 0.5, 0.5, 1.5, 12, 3, 15, 9, 1, 1, 1, 1, 1, 1])
HIGHEST = np.log([10, 2, 3, 15, 60, 15, 60, 30, 4, 4, 4, 2, 3, 2])
RATES, FACTORS = slice(8), slice(11, None)

DAMPING = 0.5  # the least damping wanted of every pole except the bending modes'
MODAL_SHARE = 0.7  # the share of its open-loop damping that each bending mode should keep
DECAY_PER_S = 0.1
PEAK = 1.3  # of |S - 1/2| at each input: a gain margin of 7 dB either way, and 42 degrees
ELEVATOR_RATE_RMS = math.radians(10)
PHI_RMS = 0.05  # of the command
STEPS = np.array([1.0, 1.0, 0.02])  # step disturbances of V', V gamma' and Q', in ft/s^2 and rad/s^2
ERRORS = np.array([0.5, 1.0])  # errors in V and h that have the same cost
MANOEUVRE_ERRORS = np.array([0.1, 0.3])  # the same, for tracking the manoeuvre
LIMIT_SHARE = 0.7  # of the scenario's limits on the peak errors

GUESSES, STARTS, ROUNDS, ITERATIONS = 100, 3, 2, 30
STAGES = 1 + STARTS + ROUNDS


class Scorer:
    """Scores the law's settings on several cases at once."""

    def __init__(self, plan: Plan, cases: list[DesignPoint]) -> None:
        self.rate_hz = plan.scenario.rate_hz
        self.plants = loop.stacked([loop.plant(plan, case) for case in cases])
        self.w = np.concatenate(
            [
                np.geomspace(0.002, 0.5, 25, endpoint=False),
                np.geomspace(0.5, min(600, math.pi * self.rate_hz), 120),
            ]
        )
        self.z = np.exp(1j * self.w / self.rate_hz)
        self.band = np.gradient(self.w) / math.pi
        self.responses = self.plants.response(self.z)
        bending = np.array([np.linalg.eigvals(case.linear.A[Q + 1 :, Q + 1 :]) for case in cases], complex)
        self.bending = np.log(np.exp(bending / self.rate_hz)) * self.rate_hz  # as sampled
        self.units = np.ones((len(cases), 4))  # of the measurements, in ft and rad
        self.units[:, loop.MEASURED.index(H)] = [case.velocity_ft_s for case in cases]
        self.noise = _noise(plan) / self.units
        self.references = _manoeuvre(plan.scenario, self.w) / self.units[:, None, [V, V, V, H, H, H]]
        limits = plan.scenario.limits
        self.allowed = LIMIT_SHARE * np.maximum([limits.velocity_peak_ft_s, limits.altitude_peak_ft], 1e-9)

    def damping(self, law: loop.System) -> tuple[Array, Array, Array]:
        """Return, by case, the slowest decay, least damping, and least share of bending damping kept."""
        poles = loop.poles(loop.closed(self.plants, law), self.rate_hz)
        ratios = _damping(poles)
        nearest = abs(poles[:, None, :] - self.bending[:, :, None]).argmin(axis=2)
        kept = np.take_along_axis(ratios, nearest, 1) / np.clip(_damping(self.bending), 1e-3, DAMPING)
        np.put_along_axis(ratios, nearest, 1.0, 1)
        return -poles.real.max(axis=1), ratios.min(axis=1), kept.min(axis=1)

    def shortfalls(self, settings: DnnSettings) -> Array:
        """Return how far each aim is missed, with a row for each case and a column for each aim."""
        law = loop.law(settings, self.rate_hz)
        decay, damping, kept = self.damping(law)
        gains = law.response(self.z)
        sensitivity = loop.sensitivity(self.responses, gains)
        peaks = abs(sensitivity[..., [0, 1], [0, 1]] - 0.5).max(axis=1)

        commands = sensitivity @ gains[..., loop.SENSED]  # for each measurement
        outputs = self.responses[..., [V, H, loop.ELEVATOR_RATE], :]
        moved = outputs[..., loop.COMMANDS] @ commands
        pushed = (
            outputs[..., :2, loop.DISTURBANCES]
            + moved[..., :2, :] @ self.responses[..., loop.SENSED, loop.DISTURBANCES]
        )
        noise = np.concatenate([moved, commands[..., [PHI], :]], axis=2) * self.noise[:, None, None, :]
        variances = self.band @ (abs(noise) ** 2).sum(axis=3) / self.rate_hz
        squares = self.band / self.w**2 @ (abs(pushed) ** 2 @ STEPS**2) + 10 * variances[:, :2]
        errors = np.sqrt(squares) * self.units[:, [V, H]] / ERRORS
        efforts = np.sqrt(variances[:, 2:]) / [ELEVATOR_RATE_RMS, PHI_RMS]

        asked = sensitivity @ (gains[..., loop.REFERENCES] @ self.references[..., None])
        missed = abs((outputs[..., :2, loop.COMMANDS] @ asked)[..., 0] - self.references[..., [0, 3]]) ** 2
        # The square of a signal's peak is at most the product of its norm and its rate's.
        tracking = (self.band @ missed * ((self.band * self.w**2) @ missed)) ** 0.25 * self.units[:, [V, H]]

        short: Array = np.column_stack(
            [
                3 * np.log1p(np.maximum(1 - decay / DECAY_PER_S, 0)),
                20 * (decay <= 0),
                5 * (DAMPING - damping),
                2 * np.log1p(np.maximum(MODAL_SHARE - kept, 0)),
                4 * np.log(peaks / PEAK),
                2 * np.log(efforts),
                0.5 * np.log1p(errors),
                0.6 * np.log1p(tracking / MANOEUVRE_ERRORS),
                4 * np.log(np.clip(tracking / self.allowed, 1, 3)),
            ]
        )
        return short.clip(0)

    def cost(self, settings: DnnSettings) -> float:
        """Return the sum over the aims of the worst and the mean squared shortfall."""
        squares = self.shortfalls(settings) ** 2
        return float((squares.max(axis=0) + squares.mean(axis=0)).sum())


def rough_numbers(plan: Plan, cases: list[DesignPoint]) -> dict[str, float]:
    """Return what the law is told about the vehicle: the median slopes, and the engine's lag."""
    a, b = (np.median(matrices, axis=0) for matrices in zip(*(case.linear for case in cases), strict=True))
    engine = plan.vehicle.actuators.phi
    check_controllable(plan, Linear(a, b), "dnn")
    numbers = {
        "thrust_gain": b[V, PHI],
        "pitch_gain": b[Q, ELEVATOR],
        "lift_slope": a[GAMMA, ALPHA],
        "drag_slope": b[V, ELEVATOR],
        "lag_s": 2 * engine.damping / engine.frequency_rad_s,
    }
    return {name: rounded(value) for name, value in numbers.items()}


def check_controllable(plan: Plan, linear: Linear, law: str) -> None:
    for size, what in (
        (linear.A[GAMMA, ALPHA], "lift that rises with alpha"),
        (abs(linear.B[V, PHI]), "phi to change the speed"),
        (abs(linear.B[Q, ELEVATOR]), "the elevator to pitch it"),
    ):
        if size < 1e-5:
            raise InputError(f"{plan.source}: vehicle: {law} needs {what}")


def search(
    plan: Plan, given: DnnSettings, cases: list[DesignPoint], on_stage: Callable[[], None]
) -> DnnSettings:
    """Optimise on a few cases, add the worst of the remaining cases, and optimise again."""
    from scipy.optimize import minimize

    rate_hz = plan.scenario.rate_hz
    # Forward Euler must be stable in the other rows too, since every estimate feeds the sigmoids.
    steady = np.minimum(rows(given.bandwidth_rad_s), rate_hz / 2 / np.maximum(rows(given.damping), 1))
    base = replace(given, bandwidth_rad_s=tuple(steady.tolist()), **rough_numbers(plan, cases))
    all_cases = Scorer(plan, cases)

    def cost(x: Array, judge: Scorer) -> float:
        return judge.cost(_settings(base, x))

    def improve(x: Array, judge: Scorer, bounds: Array) -> Array:
        options = {"maxiter": ITERATIONS, "ftol": 1e-4, "eps": 1e-4}
        found: Array = minimize(
            lambda x: math.log(cost(x, judge)), x, method="SLSQP", bounds=bounds, options=options
        ).x
        on_stage()
        return found

    free = np.column_stack([LOWEST, HIGHEST])
    pinned = free.copy()
    pinned[FACTORS] = 0  # freeing these from the start leads to poor local minima
    rng = np.random.default_rng(plan.scenario.seed)
    guesses = rng.normal(TYPICAL, 0.5, (GUESSES, len(TYPICAL)))
    guesses[:, RATES] += rng.uniform(-1.2, 0.3, (GUESSES, 1))
    chosen = _extremes(cases)
    judge = Scorer(plan, [cases[index] for index in chosen])
    ranked = sorted(np.clip([TYPICAL, *guesses], *pinned.T), key=lambda x: cost(x, judge))
    on_stage()
    found = [improve(x, judge, pinned) for x in ranked[:STARTS]]
    found.append(np.clip(_vector(base, given), LOWEST, HIGHEST))
    for _ in range(ROUNDS):
        best = min(found, key=lambda x: cost(x, all_cases))
        chosen = sorted({*chosen, *all_cases.shortfalls(_settings(base, best)).argmax(axis=0).tolist()})
        found.append(improve(best, Scorer(plan, [cases[index] for index in chosen]), free))
    return _settings(base, min(found, key=lambda x: cost(x, all_cases)), rounded)


def _extremes(cases: list[DesignPoint]) -> list[int]:
    """Return the indices of the nominal case, and of the extremes of control power and instability."""
    slopes = [(b[V, PHI], b[Q, ELEVATOR], a[Q, ALPHA] / b[Q, ELEVATOR]) for (a, b), _ in cases]
    return sorted({0, *np.argmin(slopes, axis=0).tolist(), *np.argmax(slopes, axis=0).tolist()})


def _vector(base: DnnSettings, settings: DnnSettings) -> Array:
    """The inverse of `_settings`."""
    values = [getattr(settings, name) for name in GAINS]
    values += [rows(getattr(settings, name))[row] for name in BY_ROW for row in loop.LEARNT]
    values += [getattr(settings, name) / (getattr(base, name) or 1) for name in REFINED]
    vector: Array = np.log(np.maximum(values, 1e-9))
    return vector


def _settings(base: DnnSettings, x: Array, plain: Callable[[float], float] = float) -> DnnSettings:
    values = iter(np.exp(x))
    changes: dict[str, object] = {name: plain(next(values)) for name in GAINS}
    for name in BY_ROW:
        old = enumerate(rows(getattr(base, name)))
        changes[name] = tuple(plain(next(values)) if row in loop.LEARNT else value for row, value in old)
    changes |= {name: plain(getattr(base, name) * next(values)) for name in REFINED}
    return replace(base, **changes)


def _manoeuvre(scenario: Scenario, w: Array) -> loop.Complex:
    """The spectra of the six references, after the largest commanded steps in speed and altitude."""
    points = route(scenario)
    steps = np.array([max(column, key=abs) for column in np.diff(points, axis=0, prepend=points[:1]).T])
    s, (frequency, damping) = 1j * w[:, None], astuple(scenario.reference)
    filtered = frequency**2 / (s**2 + 2 * damping * frequency * s + frequency**2) * s ** np.array([-1, 0, 1])
    return np.hstack([step * filtered for step in steps])


def _noise(plan: Plan) -> Array:
    """Return each measurement's noise sigma: the larger of the standard noise and the scenario's."""
    noises = [event for event in plan.stimuli.sensors if event.effect == Effect.NOISE]
    own = [math.hypot(*(event.a for event in noises if event.channel == row)) for row in loop.MEASURED]
    sigmas: Array = np.maximum(own, np.take(STANDARD_NOISE, loop.MEASURED))
    return sigmas


def _damping(poles: loop.Complex) -> Array:
    ratios: Array = -poles.real / np.maximum(np.abs(poles), 1e-12)
    return ratios


def rounded(value: float) -> float:
    return float(f"{value:.3g}")
