"""LangGraph's SQLite and Postgres stores, run in a child process."""
