"""A small refund agent with a scripted model, for `tracekit demo`."""
