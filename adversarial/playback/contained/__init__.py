"""Runs the user's code where it can do no harm: in child processes, on a copy of their folder."""
