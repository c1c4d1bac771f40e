"""The two baselines, from the equations of docs/control.md.

`step(x, reference)` takes the rigid states and returns the unsaturated command. NaN in x is unmeasured.
"""

import numpy as np


class Baseline:
    def __init__(self, dt, settings, u0, low, high):
        self.dt, self.s, self.u0, self.low, self.high = dt, settings, np.array(u0), low, high
        self.error = self.speed = self.alpha0 = None

    def observe(self, x, reference):
        if self.error is None:
            self.alpha0, self.error = x[3], np.zeros(5)
        self.speed = self.speed if np.isnan(x[0]) else x[0]
        target = [reference[0], reference[4] / self.speed, reference[3], self.alpha0, 0]
        self.error = np.where(np.isnan(x), self.error, x - target)
        return self.error

    def in_range(self, u):
        return (self.low <= u) & (u <= self.high)


class Lqr(Baseline):
    integrals = (0.0, 0.0)

    def step(self, x, reference):
        error = self.observe(x, reference)
        u = self.u0 - np.array(self.s["gain"]) @ [*error, *self.integrals]
        u[0] += reference[1] / self.s["thrust_gain"]
        self.integrals = self.integrals + self.dt * error[[0, 2]] * self.in_range(u)
        return u


class Backstepping(Baseline):
    filters = (0.0, 0.0)
    biases = (0.0, 0.0, 0.0)

    def step(self, x, reference):
        s, (e_v, e_gamma, e_h, alpha, q) = self.s, self.observe(x, reference)
        _, v_rate, _, _, h_rate, h_accel = reference
        (alpha_c, q_c), (d_v, d_gamma, d_q), v = self.filters, self.biases, self.speed
        gamma, lift = e_gamma + h_rate / v, s["gamma_by_alpha"]

        gamma_c = (h_rate - s["k_altitude"] * e_h) / v
        gamma_c_rate = (h_accel - s["k_altitude"] * (v * gamma - h_rate) - gamma_c * v_rate) / v
        z = np.array([gamma - gamma_c, alpha - alpha_c, q - q_c])
        alpha_wanted = (gamma_c_rate - s["k_gamma"] * z[0] - d_gamma) / lift
        alpha_c_rate = s["alpha_filter_rad_s"] * (alpha_wanted - alpha_c)
        q_wanted = alpha_c_rate + lift * alpha + d_gamma - s["k_alpha"] * z[1] - lift * z[0]
        q_c_rate = s["pitch_filter_rad_s"] * (q_wanted - q_c)
        drift = [
            s["speed_by_gamma"] * gamma + s["speed_by_alpha"] * alpha + d_v,
            s["pitch_by_alpha"] * alpha + d_q,
        ]
        wanted = np.array([v_rate - s["k_velocity"] * e_v, q_c_rate - s["k_pitch_rate"] * z[2] - z[1]])
        inputs = [[s[f"{row}_by_{column}"] for column in ("phi", "elevator")] for row in ("speed", "pitch")]
        u = self.u0 + np.linalg.solve(inputs, wanted - drift)

        lessons = np.array([s["adapt_velocity"] * e_v, s["adapt_gamma"] * z[0], s["adapt_pitch_rate"] * z[2]])
        self.biases = self.biases + self.dt * lessons * self.in_range(u)[[0, 1, 1]]
        self.filters = self.filters + self.dt * np.array([alpha_c_rate, q_c_rate])
        return u
