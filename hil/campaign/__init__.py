"""Many flights in process, in one folder: Monte Carlo campaigns and sweeps."""
