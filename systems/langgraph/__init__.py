"""LangGraph's SQLite store, run in a child process."""
