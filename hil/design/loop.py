"""A discrete-time linear model of `dnn` in closed loop with the vehicle, about trim and with W(0) = 0."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fcs.laws.built_in.dnn import DnnSettings
from fcs.laws.built_in.network import N, rows
from hil.design.cases import DesignPoint
from hil.flying.baselines import ALPHA, ELEVATOR, GAMMA, H, Q, V
from plant_server.scenario.plan import Plan
from plant_server.vehicle.trim import Array
from plant_server.world.channel import longest_delay

Complex = NDArray[np.inexact[Any]]

LEARNT = [V, GAMMA, Q]  # the rows of the network that reach the commands
MEASURED = [V, GAMMA, H, Q]  # what the law reads; h is divided by the speed, so one law serves all cases
COMMANDS, DISTURBANCES = slice(2), slice(2, 5)  # the plant's inputs; V', V gamma' and Q' are disturbed
SENSED, ELEVATOR_RATE = slice(4), 4  # the plant's outputs
# The law's inputs after the measurements: the references for V and for h / V, each with two derivatives.
REFERENCES = slice(4, 10)
DELAY_ORDER = 6  # a delay of more ticks is approximated by an all-pass filter of this order


class System(NamedTuple):
    """x+ = A x + B u and y = C x + D u. Each matrix may be a stack, with one for each case."""

    A: Array
    B: Array
    C: Array
    D: Array

    def response(self, z: Complex) -> Complex:
        """Return the frequency response at `z`, indexed by case (if stacked), frequency, output and input."""
        a, b, c, d = (matrix[..., None, :, :] for matrix in self)
        gains: Complex = c @ np.linalg.solve(z[:, None, None] * np.eye(a.shape[-1]) - a, b) + d
        return gains


def delay_ticks(plan: Plan) -> int:
    """Return the total delay around the loop, with the scenario's link faults at their worst."""
    return (
        plan.scenario.delay_ticks + longest_delay(plan.stimuli.downlink) + longest_delay(plan.stimuli.uplink)
    )


def plant(plan: Plan, case: DesignPoint) -> System:
    """Return the discrete plant: delay, zero-order hold, actuators and vehicle (the first 11 states)."""
    from scipy.linalg import expm

    moving = N + 4
    rates = np.zeros((moving + 5, moving + 5))
    rates[:N, :N], rates[:N, N : N + 2] = case.linear
    for i, actuator in enumerate((plan.vehicle.actuators.phi, plan.vehicle.actuators.elevator)):
        w, position, rate = actuator.frequency_rad_s, N + i, N + 2 + i
        rates[position, rate] = 1
        rates[rate, [position, rate, moving + i]] = -(w**2), -2 * actuator.damping * w, w**2
    per_speed = 1 / case.velocity_ft_s
    rates[[V, GAMMA, ALPHA, Q], moving + np.array([2, 3, 3, 4])] = 1, per_speed, -per_speed, 1
    step = expm(rates / plan.scenario.rate_hz)[:moving]
    held, pushed = step[:, moving:][:, COMMANDS], step[:, moving:][:, DISTURBANCES]

    late = System(*(np.kron(np.eye(2), matrix).astype(float) for matrix in _delay(delay_ticks(plan))))
    waiting = len(late.A)
    a = np.block([[step[:, :moving], held @ late.C], [np.zeros((waiting, moving)), late.A]])
    b = np.block([[held @ late.D, pushed], [late.B, np.zeros((waiting, 3))]])
    c = np.eye(len(a))[[*MEASURED, N + 2 + ELEVATOR]]
    c[MEASURED.index(H)] *= per_speed
    return System(a, b, c, np.zeros((5, 5)))


def stacked(systems: Sequence[System]) -> System:
    return System(*map(np.array, zip(*systems, strict=True)))


def law(settings: DnnSettings, rate_hz: float) -> System:
    """Return the law as a linear system from measurements and references to commands.

    It mirrors `invert` and `advance` of the compiled law.
    """
    s, dt = settings, 1 / rate_hz
    a, w, damping, learning = (
        np.array(rows(value))[LEARNT, None]
        for value in (s.a, s.bandwidth_rad_s, s.damping, s.weight_learning)
    )
    signals = np.eye(17)  # each signal is a row of coefficients on the law's states and inputs
    estimate, learnt, lagged_phi = signals[:3], signals[3:6], signals[6]
    speed, gamma, height, pitch_rate = signals[7:11]
    speed_ref, speed_rate, speed_accel, height_ref, climb, climb_rate = signals[11:]

    f_speed, f_gamma, f_pitch = a * estimate + learnt
    path = climb + s.k_altitude * (height_ref - height)
    gamma_rate = climb_rate + s.k_altitude * (climb - gamma) + s.k_gamma * (path - gamma)
    wanted = f_gamma + s.k_alpha / s.lift_slope * (gamma_rate - f_gamma)
    elevator = (s.k_pitch_rate * (wanted - pitch_rate) - f_pitch) / s.pitch_gain
    acceleration = speed_rate + s.lag_s * speed_accel + s.k_velocity * (speed_ref - speed)
    phi = (acceleration - s.drag_slope * elevator - f_speed) / s.thrust_gain

    felt_phi = lagged_phi if s.lag_s > dt else phi
    predicted = [
        f_speed + s.drag_slope * elevator + s.thrust_gain * felt_phi,
        f_gamma,
        f_pitch + s.pitch_gain * elevator,
    ]
    error = np.array([speed, gamma, pitch_rate]) - estimate
    rates = [
        predicted + 2 * damping * w * error,
        learning * w**2 * error,
        (phi - lagged_phi) / max(s.lag_s, dt),
    ]
    step, commands = signals[:7] + dt * np.vstack(rates), np.array([phi, elevator])
    return System(step[:, :7], step[:, 7:], commands[:, :7], commands[:, 7:])


def closed(vehicle: System, controller: System) -> Array:
    """Return the closed loop's transition matrix for one tick: the plant's states, then the law's."""
    b, c, n = vehicle.B[..., COMMANDS], vehicle.C[..., SENSED, :], vehicle.A.shape[-1]
    size = n + len(controller.A)
    a = np.empty((*vehicle.A.shape[:-2], size, size))
    a[..., :n, :n], a[..., :n, n:] = vehicle.A + b @ controller.D[:, SENSED] @ c, b @ controller.C
    a[..., n:, :n], a[..., n:, n:] = controller.B[:, SENSED] @ c, controller.A
    return a


def poles(step: Array, rate_hz: float) -> Complex:
    """Return the continuous-time poles, in rad/s, of a transition matrix for one tick."""
    z = np.linalg.eigvals(step).astype(complex)
    found: Complex = np.log(np.where(abs(z) < 1e-12, 1e-12, z)) * rate_hz
    return found


def sensitivity(vehicle: Complex, controller: Complex) -> Complex:
    """Return the input sensitivity (I + L)^-1, from the vehicle's and the law's frequency responses."""
    m = np.eye(2) - controller[..., SENSED] @ vehicle[..., SENSED, COMMANDS]
    adjugate = m[..., ::-1, ::-1].swapaxes(-1, -2) * [[1, -1], [-1, 1]]
    determinant = m[..., 0, 0] * m[..., 1, 1] - m[..., 0, 1] * m[..., 1, 0]
    inverse: Complex = adjugate / determinant[..., None, None]
    return inverse


def _delay(ticks: int) -> System:
    """Model a delay with Thiran's all-pass filter, which is exact when `ticks` equals its order."""
    order = min(ticks, DELAY_ORDER) if ticks <= 400 else 3  # rounding spoils a high order on long delays
    lower = [
        (-1) ** k
        * math.comb(order, k)
        * math.prod((ticks - order + n) / (ticks - order + k + n) for n in range(order + 1))
        for k in range(1, order + 1)
    ]
    upper = np.array([[*lower[-2::-1], 1.0]])  # the numerator is the denominator reversed
    a = np.vstack([np.negative(lower), np.eye(order)[:-1]])
    return System(a, np.eye(order, 1), upper + lower[-1] * a[:1], np.array([[lower[-1]]]))
