"""`tracekit acp`: stands between an editor and a coding agent of the Agent Client Protocol."""
