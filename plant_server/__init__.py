"""The emulated world: vehicle, faults, the server loop, and the record and verdict of a flight."""
