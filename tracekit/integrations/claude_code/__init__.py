"""Serves Claude Code's hooks: each is a process of its own that continues one session."""
