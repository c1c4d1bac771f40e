"""What was flown: rows, events and the summary, and the run folder that holds them."""
