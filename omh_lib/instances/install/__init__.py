"""Getting a system onto this machine: downloads, its own environment, and the embedding model."""
