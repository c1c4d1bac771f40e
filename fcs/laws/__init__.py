"""Control laws. They do no I/O and hold no vehicle model."""
