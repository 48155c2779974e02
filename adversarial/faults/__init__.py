"""What a fault is: edits to a trace, the step they are made at, and the mutant that results."""
