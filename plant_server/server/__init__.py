"""The plant side of the link: pacing, sessions and telemetry."""
