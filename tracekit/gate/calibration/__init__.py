"""Measures guards against calls and answers that are known to be right or bad."""

from tracekit.gate.calibration.labels import read_labels
from tracekit.gate.calibration.measure import Calibration, calibrate

__all__ = ["Calibration", "calibrate", "read_labels"]
