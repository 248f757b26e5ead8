"""Engram's memory-regression files: reading them, observing a system, judging, and making one from a failed case."""
