"""Lethe, the `pylethe` library, run in a child process."""
