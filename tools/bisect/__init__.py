"""`omh bisect`: finds the first release in which a result changed."""
