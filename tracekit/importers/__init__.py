"""Reads the traces that other tools wrote."""

from tracekit.importers.reading import read_traces, select_traces
from tracekit.importers.report import Problem, Report

__all__ = ["Problem", "Report", "read_traces", "select_traces"]
