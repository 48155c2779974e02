"""Decides whether a report passes in CI, by a lowest score or against a baseline."""
