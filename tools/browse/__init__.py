"""The read-only site over a folder of runs."""
