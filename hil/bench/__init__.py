"""Measures what rate a machine and link can hold, and where a tick's time goes."""
