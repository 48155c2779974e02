"""Reads the traces that other tools wrote, and tracekit's own corpus files."""

from tracekit.importers.added import Importer
from tracekit.importers.corpus import write_corpus
from tracekit.importers.reading import read_traces, select_traces
from tracekit.importers.report import Problem, Report
from tracekit.importers.storing import import_traces

__all__ = [
    "Importer",
    "Problem",
    "Report",
    "import_traces",
    "read_traces",
    "select_traces",
    "write_corpus",
]
