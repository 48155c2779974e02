"""Verifiers of what an agent says. The words and phrases that they know are English."""

from tracekit.verifiers.answers.entailed import Entailed
from tracekit.verifiers.answers.success import NoFalseSuccess
from tracekit.verifiers.answers.supported import Supported, Unsupported, unsupported

__all__ = ["Entailed", "NoFalseSuccess", "Supported", "Unsupported", "unsupported"]
