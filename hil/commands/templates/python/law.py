"""A control law in Python. It flies the whole manoeuvre as it stands; change it into your own."""

from fcs.laws.interface import Measurement, Reference
from fcs.link.handshake import Welcome


class Law:
    """State feedback with two integrators. A new object is made for each session."""

    # `step` is first called once all these states have been measured.
    needs = ("velocity_ft_s", "gamma_rad", "altitude_ft", "alpha_rad", "pitch_rate_rad_s")
    # The keys of `self.telemetry`. Each is recorded as law_NAME, and requirements can bound it.
    signals = ("climb_cmd_ft_s", "phi_integral", "elevator_integral_rad")

    def __init__(
        self, session: Welcome, k_altitude: float = 0.2, k_alpha: float = 8.5, k_pitch_rate: float = 1.4
    ) -> None:
        """The keyword arguments are the keys of [controller]: try --set controller.k_altitude=0.3."""
        self.session = session
        self.k_altitude, self.k_alpha, self.k_pitch_rate = k_altitude, k_alpha, k_pitch_rate
        self.integral: list[float] = []
        self.alpha = 0.0

    def retune(self, k_altitude: float, k_alpha: float, k_pitch_rate: float) -> None:
        """Optional: lets these settings change in flight. To refuse, raise ValueError before any change."""
        # Alpha is not zero in trim, so a new k_alpha would bump the elevator. The integrator cancels that.
        if self.integral:
            self.integral[1] += (self.k_alpha - k_alpha) * self.alpha
        self.k_altitude, self.k_alpha, self.k_pitch_rate = k_altitude, k_alpha, k_pitch_rate

    def step(self, measurement: Measurement, reference: Reference) -> list[float]:
        """Returns the throttle phi, a fuel equivalence ratio, and the elevator's angle in radians."""
        speed, gamma, altitude, alpha, pitch_rate = measurement.state[:5]
        speed_error = reference.velocity_ft_s - speed
        climb = reference.altitude_rate + self.k_altitude * (reference.altitude_ft - altitude)
        path_error = gamma - climb / speed
        # A positive elevator pitches the nose down.
        feedback = (
            0.02 * reference.velocity_rate + 0.04 * speed_error,
            30 * path_error + self.k_alpha * alpha + self.k_pitch_rate * pitch_rate,
        )
        if not self.integral:  # start from the present actuator positions, with no bump
            self.integral = [self.session.actuators[i] - feedback[i] for i in (0, 1)]
        self.alpha = alpha
        command = [self.integral[i] + feedback[i] for i in (0, 1)]
        self.telemetry = dict(zip(self.signals, (climb, *self.integral), strict=True))

        # An integrator stops while its actuator is at a limit.
        for i, rate in enumerate((0.02 * speed_error, 12 * path_error)):
            if self.session.minimum[i] < command[i] < self.session.maximum[i]:
                self.integral[i] += rate / self.session.rate_hz
        return command
