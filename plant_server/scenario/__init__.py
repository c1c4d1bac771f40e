"""What is to be flown: the scenario file, changes to it, and the plan that it resolves to."""
