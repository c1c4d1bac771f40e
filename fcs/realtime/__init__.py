"""Clock, scheduling and process lifetime."""
