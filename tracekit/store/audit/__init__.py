"""Checkpoints, verification, erasure and export. docs/audit.md says what they prove."""
