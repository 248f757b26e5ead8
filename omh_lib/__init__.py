"""A black-box test harness for agent-memory systems."""
