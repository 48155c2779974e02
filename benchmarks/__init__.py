"""Measurements. Each module runs alone with `python -m benchmarks.NAME`."""
