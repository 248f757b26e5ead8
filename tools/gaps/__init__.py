"""`omh gaps`: writes a run's failures as known gaps."""
