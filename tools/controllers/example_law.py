"""A law for --law. From this folder: hil run --law example_law:StateFeedback"""

import math

from fcs.laws.interface import Measurement, Reference
from fcs.link.handshake import Welcome


class StateFeedback:
    """State feedback with integrators, which start so that the first command is the actuators' position."""

    def __init__(self, session: Welcome, k_altitude: float = 0.2) -> None:
        self.session = session
        self.k_altitude = k_altitude
        self.integral: list[float] = []

    def step(self, measurement: Measurement, reference: Reference) -> tuple[float, ...]:
        speed, gamma, altitude, alpha, pitch_rate = measurement.state[:5]
        slow = reference.velocity_ft_s - speed
        climb = reference.altitude_rate + self.k_altitude * (reference.altitude_ft - altitude)
        steep = gamma - climb / speed
        feedback = (0.02 * reference.velocity_rate + 0.04 * slow, 30 * steep + 8.5 * alpha + 1.4 * pitch_rate)
        if math.isnan(sum(feedback)):  # a sensor has yet to give its first value
            return self.session.actuators
        self.integral = self.integral or [self.session.actuators[i] - feedback[i] for i in (0, 1)]
        command = tuple(self.integral[i] + feedback[i] for i in (0, 1))
        for i, rate in enumerate((0.02 * slow, 12 * steep)):
            if self.session.minimum[i] < command[i] < self.session.maximum[i]:
                self.integral[i] += rate / self.session.rate_hz
        return command
