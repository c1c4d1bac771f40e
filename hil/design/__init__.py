"""Controller design from a vehicle model, which the flight computer never sees."""
