"""`omh mutate`: shows that the suites catch each fault of the reference server."""
