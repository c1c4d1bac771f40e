"""One flight, in any mode: its scenario, ticks, record and verdict."""
