"""The formats that tracekit reads. A record belongs to the first that recognises it."""

from tracekit.importers import corpus
from tracekit.importers.formats import (
    atif,
    chat,
    claude_code,
    codex,
    langfuse,
    langsmith,
    otlp,
    tau,
)

FORMATS = (
    corpus.CORPUS,
    otlp.OTLP,
    tau.TAU2,
    tau.TAU_BENCH,
    atif.ATIF,
    langfuse.LANGFUSE,
    langsmith.LANGSMITH,
    claude_code.CLAUDE_CODE,
    codex.CODEX,
    chat.ANTHROPIC,
    chat.OPENAI,
    chat.MESSAGE_LIST,
)
