"""The one function from a step and guards to an outcome."""

from tracekit.gate.core import Gate
from tracekit.gate.load import gate_from_text, load_gate

__all__ = ["Gate", "gate_from_text", "load_gate"]
