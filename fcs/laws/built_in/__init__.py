"""The laws that ship with the bench. Each has a module with its settings and its `SPEC`."""
