"""Attacks on guards, with faults planted in recorded sessions."""
