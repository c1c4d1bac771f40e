"""The paper's equations (1) to (3) and (25) in plain NumPy, read straight from the vehicle file."""

import tomllib
from itertools import pairwise

import numpy as np
from numpy.polynomial.polynomial import polyval
from scipy.integrate import solve_ivp

from plant_server.vehicle.spec import DEFAULT_VEHICLE


def vehicle_table():
    return tomllib.loads(DEFAULT_VEHICLE.read_text())


FAHV = vehicle_table()


def rates(x, u, fuel=0.5, vehicle=FAHV, wind=(0.0, 0.0)):
    """`wind` is (head, up). An updraught turns the air, and so lift and drag, by a small angle."""
    speed, gamma, altitude, alpha, pitch_rate = x[:5]
    eta, eta_rate = np.array(x[5::2]), np.array(x[6::2])
    phi, elevator = u
    canard = vehicle.get("canard_gain", 0) * elevator
    air, shape = vehicle["environment"], vehicle["geometry"]
    _, mass, inertia, *omega = (
        np.interp(fuel, vehicle["fuel"]["level"], v) for v in vehicle["fuel"].values()
    )
    omega = np.array(omega)
    airspeed = speed + wind[0]
    turn = wind[1] / airspeed
    density = air["sea_level_density_slug_ft3"] * np.exp(-altitude / air["scale_height_ft"])

    def force(name):
        terms = vehicle["coefficients"].get(name, {})
        coefficient = (
            polyval(alpha + turn, terms.get("alpha", [0]))
            + elevator * polyval(elevator, terms.get("elevator", [0]))
            + canard * polyval(canard, terms.get("canard", [0]))
            + eta @ terms.get("eta", [0, 0, 0])
        )
        return 0.5 * density * airspeed**2 * shape["area_ft2"] * coefficient

    thrust = force("thrust_per_phi") * phi + force("thrust")
    lift, drag = force("lift"), force("drag")
    lift, drag = lift + turn * drag, drag - turn * lift
    moment = shape["thrust_arm_ft"] * thrust + shape["chord_ft"] * force("moment")
    g = air["gravity_ft_s2"]
    gamma_rate = (lift + thrust * np.sin(alpha)) / (mass * speed) - g * np.cos(gamma) / speed
    modal = [force(f"mode{i}") for i in (1, 2, 3)]
    eta_accel = -2 * vehicle["modal_damping"] * omega * eta_rate - omega**2 * eta + modal
    return np.array(
        [
            (thrust * np.cos(alpha) - drag) / mass - g * np.sin(gamma),
            gamma_rate,
            speed * np.sin(gamma),
            pitch_rate - gamma_rate,
            moment / inertia,
            *np.column_stack([eta_rate, eta_accel]).ravel(),
        ]
    )


def second_order(position, rate, target, frequency, damping, rate_limit=np.inf):
    acceleration = frequency**2 * (target - position) - 2 * damping * frequency * rate
    if abs(rate) >= rate_limit and acceleration * rate > 0:
        acceleration = 0.0
    return np.clip(rate, -rate_limit, rate_limit), acceleration


def integrate(slope, start, times, commands):
    """The solution of `slope(t, z, command)` at `times`, with each of `commands` held until the next time."""
    commands = np.reshape(commands, (len(times), -1))
    edges = [0, *(np.flatnonzero(np.diff(commands[:-1], axis=0).any(axis=1)) + 1), len(times) - 1]
    path = [np.array(start, float)]
    for first, last in pairwise(edges):
        span = times[first : last + 1]
        solution = solve_ivp(
            slope, span[[0, -1]], path[-1], "DOP853", span, args=(commands[first],), rtol=1e-10, atol=1e-11
        )
        path.extend(solution.y.T[1:])
    return np.array(path)


def refly(run, vehicle_rates=lambda t, x, u: rates(x, u)):
    """The states and actuator positions that the commands of `run` should have given."""

    def slope(t, z, command):
        phi = second_order(z[11], z[13], command[0], 20, 0.7)
        elevator = second_order(z[12], z[14], command[1], 60, 0.7, np.radians(100))
        return [*vehicle_rates(t, z[:11], z[11:13]), phi[0], elevator[0], phi[1], elevator[1]]

    start = [*run.states[0], *run.actuators[0], 0, 0]
    path = integrate(slope, start, run["time_s"], run.matrix(("phi_cmd", "elevator_cmd_rad")))
    return path[:, :11], path[:, 11:13]
