"""Reads the traces that other tools wrote, and tracekit's own corpus files."""

from tracekit.importers.corpus import write_corpus
from tracekit.importers.reading import read_traces, select_traces
from tracekit.importers.report import Problem, Report

__all__ = ["Problem", "Report", "read_traces", "select_traces", "write_corpus"]
