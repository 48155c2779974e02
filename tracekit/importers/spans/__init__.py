"""From spans to sessions, for files, the span processor and `tracekit serve` alike."""
