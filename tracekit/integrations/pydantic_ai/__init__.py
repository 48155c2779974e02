"""Records and gates a Pydantic AI agent."""

from tracekit.errors import require

require("pydantic_ai", "pydantic-ai")

from tracekit.integrations.pydantic_ai.capability import TracekitCapability  # noqa: E402

__all__ = ["TracekitCapability"]
