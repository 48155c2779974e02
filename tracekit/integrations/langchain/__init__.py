"""Records and gates a LangChain agent or a LangGraph graph."""

from tracekit.errors import require

require("langchain", "langchain")

from tracekit.integrations.langchain.middleware import TracekitMiddleware  # noqa: E402

__all__ = ["TracekitMiddleware"]
