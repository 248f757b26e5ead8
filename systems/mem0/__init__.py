"""mem0, the open-source library, run in a child process."""
