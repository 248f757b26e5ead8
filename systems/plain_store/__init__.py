"""A small store with everything that `explore` can ask for, and faults that can be switched on."""
