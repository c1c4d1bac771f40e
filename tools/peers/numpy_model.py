"""The vehicle and the `dnn` law as an engineer would write them in NumPy, for the peers to fly.

Only the numbers come from the product, so that every peer flies the very same manoeuvre.
"""

import math

import numpy as np
from msgspec.structs import astuple
from numpy.typing import NDArray

from fcs.laws.built_in.dnn import DnnSettings
from plant_server.scenario.plan import load_plan

Array = NDArray[np.float64]

PLAN = load_plan(None, {})
VEHICLE, SCENARIO, GAINS = PLAN.vehicle, PLAN.scenario, DnnSettings()
LOW, HIGH = VEHICLE.actuators.limits()
MASS, INERTIA, *MODES = (
    float(np.interp(SCENARIO.fuel, VEHICLE.fuel.level, column)) for column in astuple(VEHICLE.fuel)[1:]
)
TERMS = np.array([coefficient.flat() for coefficient in astuple(VEHICLE.coefficients)])
X0, U0 = PLAN.trim
# The vehicle, then position and rate of phi, elevator, reference speed and reference altitude.
START = np.array([*X0, U0[0], 0, U0[1], 0, X0[0], 0, X0[2], 0])
TARGETS = (SCENARIO.commands[0].velocity_ft_s, SCENARIO.commands[0].altitude_ft)
FOLLOWERS = [
    (one.frequency_rad_s**2, 2 * one.damping * one.frequency_rad_s)
    for one in (*astuple(VEHICLE.actuators), SCENARIO.reference, SCENARIO.reference)
]
AREA, CHORD, ARM = astuple(VEHICLE.geometry)
GRAVITY, DENSITY, SCALE_HEIGHT = astuple(VEHICLE.environment)
RATE_LIMIT = VEHICLE.actuators.rate_limits()[1]


def plant_rates(z: Array, command: tuple[float, float]) -> Array:
    values = z.tolist()  # scalar arithmetic is quicker on floats
    speed, gamma, altitude, alpha, pitch_rate = values[:5]
    phi, elevator = values[11], values[13]
    canard = VEHICLE.canard_gain * elevator
    terms = [1, alpha, alpha**2, alpha**3, elevator, elevator**2, canard, canard**2, *values[5:11:2]]
    q_s = 0.5 * DENSITY * math.exp(-altitude / SCALE_HEIGHT) * speed**2 * AREA
    per_phi, thrust, lift, drag, moment, *modal = (q_s * (TERMS @ terms)).tolist()
    thrust += per_phi * phi
    gamma_rate = ((lift + thrust * math.sin(alpha)) / MASS - GRAVITY * math.cos(gamma)) / speed
    rates = [
        (thrust * math.cos(alpha) - drag) / MASS - GRAVITY * math.sin(gamma),
        gamma_rate,
        speed * math.sin(gamma),
        pitch_rate - gamma_rate,
        (ARM * thrust + CHORD * moment) / INERTIA,
    ]
    for omega, force, eta, rate in zip(MODES, modal, values[5:11:2], values[6:11:2], strict=True):
        rates += [rate, force - 2 * VEHICLE.modal_damping * omega * rate - omega**2 * eta]
    followers = zip(FOLLOWERS, (*command, *TARGETS), values[11::2], values[12::2], strict=True)
    for (stiffness, friction), target, position, rate in followers:
        rates += [rate, stiffness * (target - position) - friction * rate]
    rates[13] = min(max(rates[13], -RATE_LIMIT), RATE_LIMIT)
    return np.array(rates)


def plant_step(z: Array, command: tuple[float, float], dt: float) -> Array:
    steps = math.ceil(dt / 0.001 - 1e-9)
    h = dt / steps
    for _ in range(steps):
        k1 = plant_rates(z, command)
        k2 = plant_rates(z + h / 2 * k1, command)
        k3 = plant_rates(z + h / 2 * k2, command)
        z = z + h / 6 * (k1 + 2 * (k2 + k3) + plant_rates(z + h * k3, command))
    return z


def references(z: Array) -> list[float]:
    stiffness, friction = FOLLOWERS[2]
    speed, speed_rate, altitude, climb = z[15:19].tolist()
    speed_accel = stiffness * (TARGETS[0] - speed) - friction * speed_rate
    return [
        speed,
        speed_rate,
        speed_accel,
        altitude,
        climb,
        stiffness * (TARGETS[1] - altitude) - friction * climb,
    ]


A, B, PSI = -0.001, 0.1, GAINS.m2 / 2 + GAINS.k
BANDWIDTH, SCALE = np.array(GAINS.bandwidth_rad_s), np.array(GAINS.scale)
INJECTION = 2 * np.array(GAINS.damping) * BANDWIDTH
LEARNING = BANDWIDTH**2 / (B * 11 * (GAINS.m1 / 2) ** 2)
BETA0 = [GAINS.thrust_gain / (B * PSI), GAINS.pitch_gain / (B * PSI)]
# The estimate, W, the two inverted betas and the lagged throttle.
LAW_START = np.array([*X0, *np.zeros(121), *BETA0, 0])


def law(state: Array, x: Array, reference: list[float]) -> tuple[tuple[float, float], Array]:
    """The command, and the rate of the law's state. The projection never acts in this manoeuvre."""
    k, offset, error = GAINS, state[:11] - X0, x - state[:11]
    level = 1 / (1 + np.exp(-offset / SCALE))
    phi = k.m1 * level
    f = A * offset + B * (state[11:132].reshape(11, 11) @ phi)
    beta_v, beta_q, lagged = state[132:].tolist()
    psi_v, psi_q = k.m2 * level[0] + k.k, k.m2 * level[4] + k.k
    speed, gamma, altitude, _, pitch_rate = x[:5].tolist()
    f_v, f_gamma, _, _, f_q = f[:5].tolist()
    v, v_rate, v_accel, h, h_rate, h_accel = reference

    gamma_c = (h_rate + k.k_altitude * (h - altitude)) / speed
    turn = (h_accel + k.k_altitude * (h_rate - speed * gamma) - v_rate * gamma_c) / speed
    turn += k.k_gamma * (gamma_c - gamma)
    pitch_c = f_gamma + k.k_alpha * (turn - f_gamma) / k.lift_slope
    elevator = U0[1] + (k.k_pitch_rate * (pitch_c - pitch_rate) - f_q) / (B * beta_q * psi_q)
    elevator = min(max(elevator, LOW[1]), HIGH[1])
    drag = k.drag_slope * (elevator - U0[1])
    throttle = U0[0] + (v_rate + k.lag_s * v_accel + k.k_velocity * (v - speed) - f_v - drag) / (
        B * beta_v * psi_v
    )
    throttle = min(max(throttle, LOW[0]), HIGH[0])

    drive_v, drive_q = psi_v * lagged, psi_q * (elevator - U0[1])
    weight_step = LEARNING * error
    rates = np.empty(135)
    rates[:11] = f + INJECTION * error
    rates[0] += B * beta_v * drive_v + drag
    rates[4] += B * beta_q * drive_q
    rates[11:132] = (weight_step[:, None] * phi).ravel()
    rates[132:] = (
        0.01 * weight_step[0] * drive_v,
        0.01 * weight_step[4] * drive_q,
        (throttle - U0[0] - lagged) / k.lag_s,
    )
    return (float(throttle), float(elevator)), rates
