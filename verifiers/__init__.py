"""Verifiers: checks of whether a step makes sense."""
