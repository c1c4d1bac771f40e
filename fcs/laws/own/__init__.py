"""Loaders that turn a user's Python class, C library or FMU into a `LawSpec`."""
