"""OmniMem 7, OmniMem 6 through a launcher script, and the reference server."""
