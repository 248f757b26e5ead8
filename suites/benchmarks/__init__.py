"""Benchmarks of recall and of answers, for every system."""
