"""Records and gates the runs of the OpenAI Agents SDK."""

from tracekit.errors import require

require("agents", "openai-agents")

from tracekit.integrations.openai_agents.runner import TracekitRunner  # noqa: E402

__all__ = ["TracekitRunner"]
