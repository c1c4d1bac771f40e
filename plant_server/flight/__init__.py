"""One flight, in any mode: its ticks, and what drives and records them."""
