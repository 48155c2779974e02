"""Mines readable rules from good sessions, and writes them as a guards file."""

from tracekit.adversarial.suggest.report import Suggestion
from tracekit.adversarial.suggest.runner import suggest

__all__ = ["Suggestion", "suggest"]
