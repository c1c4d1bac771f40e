"""Whether a flight passed, and if not, why."""
