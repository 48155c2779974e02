"""Records the calls of OpenAI's and Anthropic's clients."""

from tracekit.integrations.clients.patches import Instrumentation, instrument

__all__ = ["Instrumentation", "instrument"]
