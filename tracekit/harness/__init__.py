"""Live sessions: the one path that every tool call takes."""
