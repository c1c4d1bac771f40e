"""A flight in progress, from Python."""
