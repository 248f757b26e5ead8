"""cognee, the library, on its embedded stores, run in a child process."""
