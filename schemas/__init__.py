"""JSON Schemas of the files in a run folder."""
