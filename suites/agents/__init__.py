"""Models that answer questions from a memory, and judge the answers. Importing it needs no model library."""
