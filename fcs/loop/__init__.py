"""The loop that joins a law to the link."""
