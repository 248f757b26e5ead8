"""Suites, cases and gates, and the runner that turns them into a run folder."""
