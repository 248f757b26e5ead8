"""HippoRAG 2, the library, run in a child process."""
