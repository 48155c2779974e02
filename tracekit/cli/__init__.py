"""The `tracekit` command."""
