"""Flies a scenario, in one process or two, and flies a record again."""
