"""Drills: faults planted in the real harness, under the user's guards, with inert tools."""

from tracekit.adversarial.drills.runner import run_drills

__all__ = ["run_drills"]
