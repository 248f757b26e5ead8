"""Arguments and console output."""
