"""Verifiers: each is a callable from a step to a verdict."""

from tracekit.verifiers.function import verifier
from tracekit.verifiers.schema import Schema

__all__ = ["Schema", "verifier"]
