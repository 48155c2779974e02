"""Reads SQL without running it. The parser loads when the first query is read."""
