"""A verifier that asks a language model whether a step meets a plain-language criterion."""

from tracekit.verifiers.judge.judge import Judge
from tracekit.verifiers.judge.settings import JudgeSettings

__all__ = ["Judge", "JudgeSettings"]
