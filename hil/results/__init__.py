"""Finished runs: reading, exporting and plotting them."""
