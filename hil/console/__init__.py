"""The web page that operates a flight in progress."""
