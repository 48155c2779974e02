"""Counts what became of the mutants, and works out the scores and what went untested."""
