"""Several systems beside each other, for choosing one. `omh compare` and a campaign's report share it."""
