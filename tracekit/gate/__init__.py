"""The one function from a step and guards to an outcome."""
