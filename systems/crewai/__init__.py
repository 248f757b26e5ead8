"""CrewAI's Memory, run in a child process."""
