"""The reports across a campaign's experiments."""
