"""The paper's (5), (7), (15), (17) and (21) in matrix form, and the changes that make the law `dnn`.

`command(y, reference)` is the unsaturated input, and `learn(y, u)` one Euler step. NaN in y is unmeasured.
"""

import numpy as np

IDENTITY = np.eye(11)
A, B = -0.001 * IDENTITY, 0.1 * IDENTITY
M1, M2, K = 0.5, 1.3, 0.4


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


class Printed:
    C = IDENTITY[[0, 2]]

    def __init__(self, dt, x, *, p=500.0, gains=(1.0, 1.0), weights=0.0, beta=1.0, injection=0.0, error=0.0):
        self.dt, self.x = dt, np.array(x) - error
        self.W, self.beta = np.zeros((11, 11)) + weights, IDENTITY * beta
        self.P, self.L, self.K = IDENTITY * p, IDENTITY * injection, np.diag(gains)

    def sigmoids(self):
        psi = np.outer(M2 * sigmoid(1e-4 * self.x) + K, [1, 1])
        psi[0, 1] = psi[2, 0] = 0
        return M1 * sigmoid(1e-4 * self.x), psi

    def command(self, y, reference):
        phi, psi = self.sigmoids()
        z, z_rate, C = reference[[0, 3]], reference[[1, 4]], self.C
        wanted = z_rate - C @ A @ self.x - C @ B @ self.W @ phi + self.K @ (z - C @ self.x)
        return np.linalg.solve(C @ B @ self.beta @ psi, wanted)

    def learn(self, y, u):
        phi, psi = self.sigmoids()
        e = np.nan_to_num(y - self.x)
        self.x = self.x + self.dt * (A @ self.x + B @ self.W @ phi + B @ self.beta @ psi @ u + self.L @ e)
        self.W = self.W + self.dt * np.outer(self.P @ B @ e, phi)
        self.beta = self.beta + self.dt * np.diag(self.P @ B @ e * (psi @ u))


class Flying:
    SCALE = np.array([1e4, 0.5, 5e4, 1, 2, 10, 200, 2, 100, 1, 100])
    BANDWIDTH = np.array([3.8, 16, 20, 20, 12, *[60] * 6])
    DAMPING = np.array([0.56, 2.5, 1, 1, 0.59, *[1] * 6])
    LIFT_SLOPE, DRAG_SLOPE, LAG = 0.2, -56, 0.059

    def __init__(self, dt, x, u, elevator_range, *, learning=0.01):
        self.dt, self.x, self.x0, self.u0 = dt, np.array(x), np.array(x), np.array(u)
        self.elevator_range, self.learning, self.lagged = elevator_range, learning, 0.0
        self.W = np.zeros((11, 11))
        start = np.array([46, 0, 0, 0, -22, *[0] * 6]) / (0.1 * (M2 / 2 + K))
        self.beta = self.beta0 = np.diag(start)
        self.steps = 0
        self.bounds = np.sort([start / 4, start * 4], axis=0)

    def network(self):
        level = sigmoid((self.x - self.x0) / self.SCALE)
        psi = np.zeros((11, 2))
        psi[[0, 4], [0, 1]] = M2 * level[[0, 4]] + K
        return M1 * level, psi, A @ (self.x - self.x0) + B @ self.W @ (M1 * level)

    def command(self, y, reference):
        v, gamma, h, _, q = np.where(np.isnan(y), self.x, y)[:5]
        v_r, v_rate, v_accel, h_r, h_rate, h_accel = reference
        _, psi, f = self.network()
        g = B @ self.beta @ psi
        gamma_c = (h_rate + 0.65 * (h_r - h)) / v
        gd_c = (h_accel + 0.65 * (h_rate - v * gamma) - v_rate * gamma_c) / v + 0.86 * (gamma_c - gamma)
        q_c = f[1] + 2 * (gd_c - f[1]) / self.LIFT_SLOPE
        elevator = np.clip(self.u0[1] + (31 * (q_c - q) - f[4]) / g[4, 1], *self.elevator_range)
        drag = self.DRAG_SLOPE * (elevator - self.u0[1])
        dphi = (v_rate + self.LAG * v_accel + 5.6 * (v_r - v) - f[0] - drag) / g[0, 0]
        return np.array([self.u0[0] + dphi, elevator])

    def learn(self, y, u):
        phi, psi, f = self.network()
        e, (dphi, delevator) = np.nan_to_num(y - self.x), u - self.u0
        drive = psi @ [self.lagged, delevator]
        f[0] += self.DRAG_SLOPE * delevator
        eta_p_b = self.BANDWIDTH**2 / (0.1 * 0.6875)
        self.x = self.x + self.dt * (f + B @ self.beta @ drive + 2 * self.DAMPING * self.BANDWIDTH * e)
        self.W = self.W + self.dt * np.outer(eta_p_b * e, phi)
        beta = np.diag(self.beta) + self.dt * self.learning * eta_p_b * e * drive
        self.beta = np.diag(np.clip(beta, *self.bounds))
        self.lagged += self.dt * (dphi - self.lagged) / self.LAG
        self.steps += 1
        if self.steps % 64 == 0:
            share = 64 * self.dt * 0.005
            self.W = self.W - share * self.W @ (IDENTITY - np.outer(phi, phi) / (phi @ phi))
            self.beta = self.beta - share * (self.beta - self.beta0)
