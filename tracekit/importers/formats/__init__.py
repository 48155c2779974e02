"""The formats that tracekit reads. A record belongs to the first that recognises it."""

from tracekit.importers import corpus
from tracekit.importers.formats import (
    atif,
    chat,
    claude_code,
    codex,
    gemini_cli,
    inspect_ai,
    jaeger,
    langfuse,
    langsmith,
    mini_swe_agent,
    otlp,
    swe_agent,
    tau,
)

FORMATS = (
    corpus.CORPUS,
    otlp.OTLP,
    jaeger.JAEGER,
    inspect_ai.INSPECT,
    swe_agent.SWE_AGENT,
    mini_swe_agent.MINI_SWE_AGENT,
    gemini_cli.GEMINI_CLI,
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
