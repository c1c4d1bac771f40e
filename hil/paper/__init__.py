"""The experiments of section 5 of the paper, and its claims against their results."""
