"""Runs a tool in a bubblewrap sandbox, or not at all."""

from tracekit.harness.sandbox.function import run_function
from tracekit.harness.sandbox.process import Ran, require_sandbox, run_command

__all__ = ["Ran", "require_sandbox", "run_command", "run_function"]
