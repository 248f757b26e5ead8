"""The memory interface, instance control, and one driver per system."""
