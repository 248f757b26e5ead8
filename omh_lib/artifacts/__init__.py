"""The files of a run folder: their models, and writing, reading and checking them."""
