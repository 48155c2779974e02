"""Verifiers: each is a callable from a step to a verdict."""

from tracekit.verifiers.answers import NoFalseSuccess, Supported
from tracekit.verifiers.confirmation import Confirmed
from tracekit.verifiers.function import verifier
from tracekit.verifiers.grounding import Grounded
from tracekit.verifiers.outgoing import FreeOf
from tracekit.verifiers.schema import Schema
from tracekit.verifiers.sequence import After, Once, Total

__all__ = [
    "After",
    "Confirmed",
    "FreeOf",
    "Grounded",
    "NoFalseSuccess",
    "Once",
    "Schema",
    "Supported",
    "Total",
    "verifier",
]
