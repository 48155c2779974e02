"""Readers for the trace files of other tools."""
