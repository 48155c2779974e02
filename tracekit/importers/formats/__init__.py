"""The formats that tracekit reads. A record belongs to the first that recognises it."""

from tracekit.importers.formats import chat, tau

FORMATS = (tau.TAU2, tau.TAU_BENCH, chat.OPENAI)
