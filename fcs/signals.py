"""The one name of each signal, from frame to plot. types.pxd has the same order."""

STATES = (
    "velocity_ft_s",
    "gamma_rad",
    "altitude_ft",
    "alpha_rad",
    "pitch_rate_rad_s",
    "eta1",
    "eta1_rate",
    "eta2",
    "eta2_rate",
    "eta3",
    "eta3_rate",
)
INPUTS = ("phi", "elevator_rad")
ESTIMATES = tuple(f"estimated_{name}" for name in STATES)
TELEMETRY = (*ESTIMATES, "beta_phi", "beta_elevator")
