"""Judges in a replay, where each question costs money: estimate, cap, sample and cache."""

from tracekit.gate.judging.run import Judging, judges_of
from tracekit.gate.judging.use import JudgeUse

__all__ = ["JudgeUse", "Judging", "judges_of"]
