"""`nox -s bench`. Each figure is a ratio of two things measured in one run, as docs/results/performance.md says."""
