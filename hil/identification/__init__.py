"""Learns a vehicle's aerodynamic coefficients from flight records. See docs/identify.md."""
