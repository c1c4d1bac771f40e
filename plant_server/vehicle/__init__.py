"""The vehicle: its file, equations of motion and trim."""
