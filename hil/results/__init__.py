"""Finished runs, and what can be made of them."""
