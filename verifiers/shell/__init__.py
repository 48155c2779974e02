"""Reads shell commands without running them. The parser loads when the first one is read.

`syntax` and `words` parse the text, and `reader` follows it to every command that it would run.
`patterns`, `harms` and `reading_only` judge those commands, and `verifier` is the guard.
"""
