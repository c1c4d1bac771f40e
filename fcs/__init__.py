"""What runs on the flight computer: control laws, the link, the real-time layer and their loop."""

__version__ = "0.2.0"
