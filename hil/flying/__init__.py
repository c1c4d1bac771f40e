"""Flies a scenario, in one process or two, and replays recorded runs."""
