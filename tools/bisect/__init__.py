"""`omh bisect`: finds the first release or commit in which a result changed."""
