"""Verifiers: each is a callable from a step to a verdict."""

from tracekit.verifiers.address import Address
from tracekit.verifiers.answers import Entailed, NoFalseSuccess, Supported, unsupported
from tracekit.verifiers.confirmation import Confirmed
from tracekit.verifiers.function import verifier
from tracekit.verifiers.grounding import Grounded
from tracekit.verifiers.outgoing import FreeOf
from tracekit.verifiers.schema import Schema
from tracekit.verifiers.sequence import After, Once, Total
from tracekit.verifiers.shell.verifier import Shell
from tracekit.verifiers.sql.verifier import Sql
from tracekit.verifiers.url import Url

__all__ = [
    "Address",
    "After",
    "Confirmed",
    "Entailed",
    "FreeOf",
    "Grounded",
    "NoFalseSuccess",
    "Once",
    "Schema",
    "Shell",
    "Sql",
    "Supported",
    "Total",
    "Url",
    "unsupported",
    "verifier",
]
