"""`tracekit serve`: sessions, calls, approvals and events over HTTP, beside OTLP."""
