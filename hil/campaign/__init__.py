"""Monte Carlo campaigns: many dispersed flights of one scenario and one controller."""
