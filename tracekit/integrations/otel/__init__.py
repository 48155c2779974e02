"""OpenTelemetry in both directions: spans become sessions, and sessions become spans."""

from tracekit.integrations.otel.export import export_otlp
from tracekit.integrations.otel.processor import TracekitSpanProcessor

__all__ = ["TracekitSpanProcessor", "export_otlp"]
