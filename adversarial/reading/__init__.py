"""Reads recorded sessions: the kind of each value, the records, and the effect of each call."""
