"""Holds guards against real traffic, to find where the two have come apart."""

from tracekit.gate.drift.finding import Finding
from tracekit.gate.drift.survey import Drift, drift

__all__ = ["Drift", "Finding", "drift"]
